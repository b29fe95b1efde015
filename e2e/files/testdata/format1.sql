-- What the first release left of three finished jobs. Never regenerate it.
CREATE UNLOGGED TABLE public.loader_canary (
    job_name text NOT NULL
);
CREATE TABLE public.loader_owner (
    job_name text NOT NULL,
    format integer NOT NULL,
    ledger_id text NOT NULL,
    run_id text NOT NULL,
    token text NOT NULL,
    finished boolean NOT NULL,
    memo json,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.loader_reject_source (
    table_name text NOT NULL,
    job_name text NOT NULL,
    run_id text NOT NULL,
    step text NOT NULL,
    error_table text NOT NULL,
    source_file text NOT NULL,
    frame json,
    noted_at timestamp with time zone NOT NULL
);
CREATE TABLE public.loader_restart_log (
    job_name text NOT NULL,
    step text NOT NULL,
    target integer NOT NULL,
    format integer NOT NULL,
    run_id text NOT NULL,
    serial bigint NOT NULL,
    "position" json NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE TABLE public.loader_staged (
    job_name text NOT NULL,
    step text NOT NULL,
    target integer NOT NULL,
    block bigint NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE ONLY public.loader_staged ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE TABLE public.t (
    id integer,
    name text
);
INSERT INTO public.loader_owner VALUES ('left', 1, 'LSVBV7WNNYZ6CPPSZH5V2NUU7K', 'znh3rausq6w5wn2tbwoahsfecg', 'VZUM5RDZQ3B25L5RDCDF4CX5KO', true, '{"format":1,"run_id":"znh3rausq6w5wn2tbwoahsfecg","job_id":"left-1","exit":0,"loads":{"load":{"files":2,"size":26,"records":2,"stamps":"11589997114478289409","content":"10177499189272728919","last":"left/2.csv","left":{"16396356109292959594":{"stamp":"1812865896456424620","content":"11927012562976741620"},"2775980862043069069":{"stamp":"9777131218021864789","content":"16697230700005538915"}},"position":{"cursor":{"input":0,"offset":0,"record":0,"line":0,"sum":"0","total":0},"counts":{"read":0,"applied":0,"filtered":0,"rejected":0},"tables":["public.t"],"detail":{"tables":[{"name":"public.t","oid":16401,"filled":true,"node":16401,"inserted":2}],"time_zone":"Etc/UTC"}}}}}', '2027-01-01 04:59:37.366167+00');
INSERT INTO public.loader_owner VALUES ('one', 1, '3GK7FNL35DEQFVLCPRFZPBBAW6', 'xuarv2gdwkhsxw6p3fvaacvmpb', 'HURRI2YG4CJ5DCRAILDS3SIE3J', true, '{"format":1,"run_id":"xuarv2gdwkhsxw6p3fvaacvmpb","job_id":"one-1","exit":0,"loads":{"load":{"files":1,"size":13,"records":1,"stamps":"14298833159426310369","content":"11349640241311680165","last":"one/3.csv","left":{"9770849660907745647":{"stamp":"14298833159426310369","content":"11349640241311680165"}},"position":{"cursor":{"input":0,"offset":0,"record":0,"line":0,"sum":"0","total":0},"counts":{"read":0,"applied":0,"filtered":0,"rejected":0},"tables":["public.t"],"detail":{"tables":[{"name":"public.t","oid":16401,"filled":true,"node":16401,"inserted":1}],"time_zone":"Etc/UTC"}}}}}', '2027-01-01 04:59:37.735883+00');
INSERT INTO public.loader_owner VALUES ('set', 1, 'YGKH7NWF4XAH3RVP2DS55LVPVD', 'j3mu5hn2mj6kf5a5o6djhoxsbu', 'G4X74AXWEAD5XCHAIAVAZDJ5I7', true, '{"format":1,"run_id":"j3mu5hn2mj6kf5a5o6djhoxsbu","job_id":"set-1","exit":0,"loads":{"load":{"files":2,"size":26,"records":2,"stamps":"1019835959019480983","content":"17489933423352467870","last":"set/5.csv","position":{"cursor":{"input":0,"offset":0,"record":0,"line":0,"sum":"0","total":0},"counts":{"read":0,"applied":0,"filtered":0,"rejected":0},"tables":["public.t"],"detail":{"tables":[{"name":"public.t","oid":16401,"filled":true,"node":16401,"inserted":2}],"time_zone":"Etc/UTC"}}}}}', '2027-01-01 04:59:38.080575+00');
INSERT INTO public.t VALUES (1, 'n1');
INSERT INTO public.t VALUES (2, 'n2');
INSERT INTO public.t VALUES (3, 'n3');
INSERT INTO public.t VALUES (4, 'n4');
INSERT INTO public.t VALUES (5, 'n5');
ALTER TABLE ONLY public.loader_canary
    ADD CONSTRAINT loader_canary_pkey PRIMARY KEY (job_name);
ALTER TABLE ONLY public.loader_owner
    ADD CONSTRAINT loader_owner_pkey PRIMARY KEY (job_name);
ALTER TABLE ONLY public.loader_reject_source
    ADD CONSTRAINT loader_reject_source_pkey PRIMARY KEY (table_name, job_name, run_id, step, error_table, source_file);
ALTER TABLE ONLY public.loader_restart_log
    ADD CONSTRAINT loader_restart_log_pkey PRIMARY KEY (job_name, step, target);
ALTER TABLE ONLY public.loader_staged
    ADD CONSTRAINT loader_staged_pkey PRIMARY KEY (job_name, step, target, block);
-- A note names its table by OID and storage, which a new database gives anew.
UPDATE public.loader_owner SET memo = regexp_replace(memo::text, '"(oid|node)":\d+', '"\1":' || 'public.t'::regclass::oid, 'g')::json;
