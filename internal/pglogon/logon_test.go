package pglogon

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// home is a new working and home directory with these files, and no PG* variable but those given.
func home(t *testing.T, files map[string]string, env ...string) {
	t.Chdir(t.TempDir())
	dir, _ := os.Getwd()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range append([]string{"HOME=" + dir, "PGUSER=me", "PGSYSCONFDIR=etc"}, env...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, address string) *Logon {
	t.Helper()
	l, err := Parse(address, nil)
	must(t, err)
	return l
}

func TestURLs(t *testing.T) {
	for address, want := range map[string]settings{
		"postgres://":                               {},
		"postgresql://u:p%40?@h:1/d%20b":            {"user": "u", "password": "p@?", "host": "h", "port": "1", "dbname": "d b"},
		"postgres://[::1]:1,b,%2Ftmp:3":             {"host": "::1,b,/tmp", "port": "1,,3"},
		"postgres://h/d?dbname=e&user=a@b&ssl=true": {"host": "h", "dbname": "e", "user": "a@b", "sslmode": "require"},
		"postgres://?pass%77ord=a+b&requiressl=1":   {"password": "a+b", "sslmode": "require"},
		"postgres://u:p@ss@h":                       nil,
		"postgres://u:1/ss@h":                       nil,
		"postgres://h?sslmode":                      nil,
		"postgres://h?a=%00":                        nil,
		"mysql://h":                                 nil,
	} {
		if got, err := fromURL(address); !maps.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s gave %v, %v", address, got, err)
		}
	}
}

// libpq18 are the keys of PQconndefaults.
const libpq18 = `service user password passfile channel_binding connect_timeout dbname host hostaddr port client_encoding options
application_name fallback_application_name keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout sslmode
sslnegotiation sslcompression sslcert sslkey sslcertmode sslpassword sslrootcert sslcrl sslcrldir sslsni requirepeer require_auth
min_protocol_version max_protocol_version ssl_min_protocol_version ssl_max_protocol_version gssencmode krbsrvname gsslib gssdelegation
replication target_session_attrs load_balance_hosts scram_client_key scram_server_key oauth_issuer oauth_client_id oauth_client_secret
oauth_scope sslkeylogfile`

func TestOnlyServerSettingsReachTheServer(t *testing.T) {
	for _, name := range strings.Fields(libpq18) {
		if k, known := keys[name]; !known || k.treatment == server && name != "options" {
			t.Errorf("%s would be sent to the server", name)
		}
	}
	home(t, map[string]string{".pg_service.conf": "[s]\nkeepalives_idle=30\ngssencmode=disable\nlease=1s\nsearch_path=a\n"},
		"PGSERVICE=s", "PGTZ=UTC", "PGDATESTYLE=ISO, DMY", "PGCLIENTENCODING=LATIN1", "PGOPTIONS=-c jit=off")
	l := parse(t, "postgres://h?tcp_user_timeout=1")
	want := map[string]string{"search_path": "a", "timezone": "UTC", "datestyle": "ISO, DMY", "client_encoding": "UTF8", "options": "-c jit=off"}
	if got := l.hosts[0].config.RuntimeParams; !maps.Equal(got, want) {
		t.Errorf("the server gets %v", got)
	}
	if dialer, _ := l.dialer(); dialer.KeepAliveConfig.Idle != 30*time.Second {
		t.Errorf("keepalives are %+v", dialer.KeepAliveConfig)
	}
}

func TestRefusalsNameTheKeyOrVariableAndNoSecret(t *testing.T) {
	for _, c := range []struct{ query, env, names string }{
		{"gssencmode=require", "", "gssencmode"},
		{"", "PGGSSENCMODE=require", "PGGSSENCMODE"},
		{"host=/tmp", "PGREQUIREPEER=postgres", "PGREQUIREPEER"},
		{"replication=database", "", "replication"},
		{"oauth_client_secret=s3cret", "", "oauth_client_secret"},
		{"scram_client_key=s3cret", "", "scram_client_key"},
		{"", "PGHOSTADDR=localhost", "PGHOSTADDR"},
		{"hostaddr=127.0.0.1,127.0.0.2", "", "hostaddr"},
		{"port=1,2", "", "port"},
		{"keepalives_idle=soon", "", "keepalives_idle"},
		{"sslnegotiation=quick", "", "sslnegotiation"},
		{"", "PGSSLMINPROTOCOLVERSION=TLSv9", "PGSSLMINPROTOCOLVERSION"},
		{"sslmode=verify-full&sslcrldir=.", "", "sslcrldir"},
		{"sslmode=sure&sslpassword=s3cret", "", "sslmode"},
		{"require_auth=magic", "", "require_auth"},
		{"service=absent", "", "service absent"},
	} {
		t.Run(c.names, func(t *testing.T) {
			home(t, nil, strings.Fields(c.env)...)
			if _, err := Parse("postgres://u:s3cret@h/d?"+c.query, nil); err == nil || !strings.Contains(err.Error(), c.names) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheURLWinsOverTheServiceAndThatOverVariables(t *testing.T) {
	home(t, map[string]string{
		".pg_service.conf":    "[other]\nhost=wrong\n",
		"etc/pg_service.conf": "# all of ours\n[s]\nhost=first\nhost=second\nport=2\ndbname=d\n[s]\nuser=wrong\n",
	}, "PGSERVICE=s", "PGHOST=env", "PGPORT=1", "PGREQUIRESSL=1", "PGSSLMINPROTOCOLVERSION=TLSv1.3")
	l := parse(t, "postgres://:3")
	config := l.hosts[0].config
	if l.Where() != "database d at first:3" || l.User != "me" || len(config.Fallbacks) > 0 || config.TLSConfig.MinVersion != tls.VersionTLS13 {
		t.Errorf("got %s as %s, with %+v", l.Where(), l.User, config)
	}
}

func TestPasswordFile(t *testing.T) {
	home(t, map[string]string{".pgpass": "#a:*:*:*:comment\na:5432:me:me:of a \r\nb:*:*:*:x\\:y\\\\z:more\n\\*:*:*:*:star\n" +
		"/sockets:*:*:*:dir\nlocalhost:*:*:*:local\n127.0.0.9:*:*:*:address\nshort:*:*\n"})
	for query, want := range map[string]string{
		"host=a,b,c":                "of a |x:y\\z|",
		"host=a&dbname=d":           "",
		"host=a&password=given":     "given",
		"host=/sockets,/tmp,/other": "dir|local|local",
		"hostaddr=127.0.0.9":        "address",
		"host=b&hostaddr=127.0.0.9": "x:y\\z",
		"host=%23a,short":           "|",
	} {
		var got []string
		for _, h := range parse(t, "postgres://?"+query).hosts {
			got = append(got, h.config.Password)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s gave %q", query, got)
		}
	}
}

func TestKeys(t *testing.T) {
	home(t, nil, "PGHOST=h", "PGSSLMODE=require")
	key := parse(t, "postgres://").Key()
	if parse(t, "postgres://me@h:5432/me?sslmode=require").Key() != key {
		t.Error("one logon has two keys")
	}
	for _, query := range []string{"host=h,i", "hostaddr=127.0.0.1", "options=-cjit%3Doff", "search_path=a", "sslmode=disable", "password=p", "target_session_attrs=standby"} {
		if parse(t, "postgres://?"+query).Key() == key {
			t.Errorf("%s makes no difference", query)
		}
	}
}

func TestRequireTLSLeavesNoPlainWayOverANetwork(t *testing.T) {
	home(t, nil)
	l := parse(t, "postgres://a.invalid,b.invalid/db?sslmode=allow")
	if !l.RequireTLS() || len(l.hosts) != 2 {
		t.Fatalf("%d hosts are left", len(l.hosts))
	}
	for _, h := range l.hosts {
		if h.config.TLSConfig == nil || len(h.config.Fallbacks) > 0 {
			t.Errorf("%s may go without TLS", h)
		}
	}
	for host, want := range map[string]bool{"a.invalid?": false, "localhost?": true, "localhost?hostaddr=192.0.2.1&": false, "a.invalid?hostaddr=::1&": true} {
		if got := parse(t, "postgres://"+host+"sslmode=disable").RequireTLS(); got != want {
			t.Errorf("%s gave %v", host, got)
		}
	}
}

type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue makes a root if by is nil.
func issue(t *testing.T, name string, serial int64, by *authority) *authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	a := &authority{key: key, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, SerialNumber: big.NewInt(serial), IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour),
	}}
	if by == nil {
		by = a
	}
	raw, err := x509.CreateCertificate(rand.Reader, a.certificate, by.certificate, key.Public(), by.key)
	must(t, err)
	a.certificate, err = x509.ParseCertificate(raw)
	must(t, err)
	return a
}

// list is of version 1, as `openssl ca -gencrl` writes.
func (a *authority) list(t *testing.T, lasts time.Duration, serials ...int64) string {
	ecdsaWithSHA256 := pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 2}}
	list := revocation{SignatureAlgorithm: ecdsaWithSHA256}
	content := &list.TBSCertList
	content.Signature, content.Issuer = ecdsaWithSHA256, a.certificate.Subject.ToRDNSequence()
	content.ThisUpdate, content.NextUpdate = time.Now().Add(-time.Hour).UTC(), time.Now().Add(lasts).UTC()
	for _, serial := range serials {
		content.RevokedCertificates = append(content.RevokedCertificates, pkix.RevokedCertificate{SerialNumber: big.NewInt(serial), RevocationTime: content.ThisUpdate})
	}
	raw, err := asn1.Marshal(*content)
	must(t, err)
	digest := sha256.Sum256(raw)
	signature, err := ecdsa.SignASN1(rand.Reader, a.key, digest[:])
	must(t, err)
	list.SignatureValue = asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}
	raw, err = asn1.Marshal(list)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: raw}))
}

func TestRevocationAlongAChain(t *testing.T) {
	root := issue(t, "root", 1, nil)
	middle := issue(t, "middle", 2, root)
	presented := [][]byte{issue(t, "server", 3, middle).certificate.Raw, middle.certificate.Raw}
	rootPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.certificate.Raw}))
	for name, c := range map[string]struct{ lists, want string }{
		"clear":                {root.list(t, time.Hour, 3) + middle.list(t, time.Hour, 2), ""},
		"server revoked":       {root.list(t, time.Hour) + middle.list(t, time.Hour, 3), "CN=server is revoked"},
		"intermediate revoked": {root.list(t, time.Hour, 2) + middle.list(t, time.Hour), "CN=middle is revoked"},
		"a list is missing":    {root.list(t, time.Hour), "no current revocation list from CN=middle"},
		"a list has expired":   {root.list(t, -time.Minute) + middle.list(t, time.Hour), "no current revocation list from CN=root"},
		"a namesake's list":    {root.list(t, time.Hour) + issue(t, "middle", 2, nil).list(t, time.Hour), "no current revocation list from CN=middle"},
	} {
		for file, query := range map[string]string{".postgresql/root.crl": "", "lists/0123abcd.r0": "&sslcrldir=lists"} {
			t.Run(name, func(t *testing.T) {
				home(t, map[string]string{".postgresql/root.crt": rootPEM, file: c.lists})
				err := parse(t, "postgres://h?sslmode=verify-ca"+query).hosts[0].config.TLSConfig.VerifyPeerCertificate(presented, nil)
				if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}
