package postgres

import "testing"

func TestBatchGivesBackOnlyOutsizeBuffers(t *testing.T) {
	b := batch{sheets: []sheet{{data: make([]byte, 0, largestBlock)}, {data: make([]byte, 0, keptBytes+1)}}}
	if b.release(); b.sheets[0].data == nil || b.sheets[1].data != nil {
		t.Errorf("kept %d and %d bytes", cap(b.sheets[0].data), cap(b.sheets[1].data))
	}
}
