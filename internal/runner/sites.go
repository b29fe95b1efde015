package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"loader/checkpoint"
	"loader/operators"
)

// site is a database that keeps positions, as one logon sees it.
type site struct {
	// where names its database.
	logon, where string
	ledger       operators.Ledger
	account      operators.Account
	claimed      bool
	// again means that this process has been here before.
	again bool
	// known is the ledger's id when this process last claimed it. A failover may lose the ledger whole.
	known string
}

// sites are those of one pass. Ledgers are closed after each use, to leave
// their connections to the operators.
type sites struct {
	runner *Runner
	mu     sync.Mutex
	all    []*site
}

// entryFor is a target's entry in the journal. Without a site, s is nil.
func entryFor(config operators.Config, s *site) checkpoint.Target {
	entry := checkpoint.Target{Operator: config.Name, Type: config.Spec.Type}
	if s != nil {
		entry.Ledger = s.account.ID
	}
	return entry
}

func (s *site) read(ctx context.Context) error {
	account, err := s.ledger.Read(ctx)
	if err == nil {
		account.ID = cmp.Or(account.ID, s.known)
		s.account = account
	}
	return err
}

// readLedger looks at a database without making it a site of the run.
func (r *Runner) readLedger(ctx context.Context, config operators.Config) (operators.Account, error) {
	ledger, err := config.Spec.OpenLedger(ctx, config, r.run())
	if err != nil {
		return operators.Account{}, err
	}
	defer ledger.Close()
	return ledger.Read(ctx)
}

// of returns the site of an operator, or nil if it keeps its positions in the
// journal. It refuses a database where another run is unfinished.
func (ss *sites) of(ctx context.Context, config operators.Config) (*site, error) {
	if config.Spec.OpenLedger == nil {
		return nil, nil
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	r, logon := ss.runner, config.Spec.Logon(config)
	if s := ss.find(logon); s != nil {
		return s, nil
	}
	ledger, err := config.Spec.OpenLedger(ctx, config, r.run())
	if err != nil {
		return nil, err
	}
	defer ledger.Close()
	s := &site{logon: logon, ledger: ledger, known: r.claimed[logon]}
	s.where, _ = ledger.Address()
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	if err := ss.admit(s); err != nil {
		return nil, err
	}
	ss.all = append(ss.all, s)
	return s, nil
}

func (ss *sites) find(logon string) *site {
	for _, s := range ss.all {
		if s.logon == logon {
			return s
		}
	}
	return nil
}

// visited is of without logging on.
func (ss *sites) visited(config operators.Config) *site {
	if config.Spec.OpenLedger == nil {
		return nil
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return ss.find(config.Spec.Logon(config))
}

func (ss *sites) admit(s *site) error {
	r, account := ss.runner, s.account
	_, s.again = r.seen[s.logon]
	// Once at work, a process that finds its run in other hands has been replaced.
	if !s.again && (len(r.claimed) == 0 || account.RunID != r.journal.RunID) {
		r.seen[s.logon] = []string{account.Token}
	}
	if account.Token != r.token && !slices.Contains(r.seen[s.logon], account.Token) {
		return operators.ErrFenced
	}
	if len(account.Positions) > 0 && account.RunID != r.journal.RunID && !r.discards(account.RunID) {
		return operators.Refuse("%s holds an unfinished run of job %s, and this checkpoint store has no journal of it, so running could load its records again. "+
			"Resubmit with that run's checkpoint directory or store (-r, --store); or, to start afresh, run: %s", account.Where, r.opts.Job, r.abandonAtOnce())
	}
	return nil
}

// anyRun in Journal.Discards stands for a run whose journal was lost or damaged.
const anyRun = "*"

func (r *Runner) discards(runID string) bool {
	return slices.Contains(r.journal.Discards, runID) || slices.Contains(r.journal.Discards, anyRun)
}

// claim takes the job in a database, clears an abandoned run from it, and
// reads the positions again, since a predecessor could move them until now.
func (ss *sites) claim(ctx context.Context, s *site) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s.claimed {
		return nil
	}
	defer s.ledger.Close()
	r := ss.runner
	// Claiming again by another logon would end the transactions of a step beside this one.
	if slices.ContainsFunc(ss.all, func(other *site) bool { return other.claimed }) {
		if err := s.read(ctx); err != nil {
			return err
		}
		if s.claimed = slices.ContainsFunc(ss.all, func(other *site) bool { return other.claimed && other.account.ID == s.account.ID }); s.claimed {
			return nil
		}
	}
	if err := s.ledger.Claim(ctx, r.seen[s.logon], s.known); err != nil {
		return err
	}
	r.claimed[s.logon] = s.account.ID
	if before := s.account.RunID; len(s.account.Positions) > 0 && before != r.journal.RunID {
		r.logf("Clearing an abandoned run from %s.", s.account.Where)
		if err := s.ledger.Discard(ctx, before, r.loadsOf(ctx, before)); err != nil {
			return fmt.Errorf("clearing an abandoned run: %w", err)
		}
	}
	if err := s.read(ctx); err != nil {
		return err
	}
	s.claimed, r.claimed[s.logon] = true, s.account.ID
	return nil
}

// take claims an operator's site, if it has one.
func (ss *sites) take(ctx context.Context, config operators.Config) (*site, error) {
	s, err := ss.of(ctx, config)
	if s != nil {
		err = ss.claim(ctx, s)
	}
	return s, err
}

// each visits the sites, and closes each ledger after.
func (ss *sites) each(visit func(*site) error) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.all {
		err := visit(s)
		_ = s.ledger.Close() // nothing is open on it
		if err != nil {
			return err
		}
	}
	return nil
}

// close hands back the ledgers' connections.
func (ss *sites) close() { _ = ss.each(func(*site) error { return nil }) }
