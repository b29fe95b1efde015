package pgstore

// FailsOver marks the store as one that can lose its last writes, together with a target's.
func (*Store) FailsOver() {}
