package cassandra

import (
	"encoding/binary"
	"fmt"
	"math"

	"loader/checkpoint"
	"loader/internal/cql"
	"loader/internal/record"
	"loader/operators"
)

// A batch saves requests, but the server applies it as one piece of work.
const (
	maxBatchBytes      = 32 << 10
	maxBatchStatements = 128
)

// write is one statement of one record.
type write struct {
	statement *statement
	// row is the record's index in its block.
	row  int
	args []any
	size int
}

// request is what is sent at once: writes to one partition.
type request struct {
	writes []write
	size   int
}

// encoded is a block, ready but for its timestamps.
type encoded struct {
	block    *operators.Block
	program  *program
	requests []*request
	// rejects are in order of Index.
	rejects []operators.Reject
	// routes has each row's route; a rejected row's means nothing.
	routes []int
}

// encoder converts rows. What it makes shares large allocations, not the block's memory.
type encoder struct {
	target   int
	maxBytes int
	scratch  []byte
	bytes    []byte
	values   []cql.Value
	args     []any
}

func (e *encoder) encode(block *operators.Block, p *program) *encoded {
	out := &encoded{block: block, program: p, routes: make([]int, 0, block.Records)}
	open := map[string]*request{}
	var writes []write
	block.Rows(func(row *operators.Row) bool {
		route := row.Routes[e.target]
		out.routes = append(out.routes, route)
		fault := row.Fault
		writes = writes[:0]
		for _, s := range p.route(route) {
			if fault != nil {
				break
			}
			var w write
			w, fault = e.write(s, &row.Record)
			w.row = row.Index
			writes = append(writes, w)
		}
		if fault != nil {
			out.rejects = append(out.rejects, operators.NewReject(row, e.target, *fault))
			return true
		}
		for _, w := range writes {
			out.add(w, open, e.partition(w))
		}
		return true
	})
	return out
}

// add puts a write in its partition's open request, or in a new one.
func (b *encoded) add(w write, open map[string]*request, partition []byte) {
	r := open[string(partition)]
	if r == nil || len(r.writes) == maxBatchStatements || r.size+w.size > maxBatchBytes {
		r = &request{}
		b.requests = append(b.requests, r)
		if partition != nil {
			open[string(partition)] = r
		}
	}
	r.writes = append(r.writes, w)
	r.size += w.size
}

// partition identifies the partition of a write until the next call, or is nil if that is unknown.
func (e *encoder) partition(w write) []byte {
	if len(w.statement.partitionKey) == 0 {
		return nil
	}
	e.scratch = append(e.scratch[:0], w.statement.target.id...)
	for _, i := range w.statement.partitionKey {
		value := *w.value(i)
		e.scratch = append(binary.AppendUvarint(e.scratch, uint64(len(value))), value...)
	}
	return e.scratch
}

func (w write) value(i int) *cql.Value {
	value, _ := w.args[i].(*cql.Value) // keys and timestamps are never unset
	return value
}

func (e *encoder) write(s *statement, rec *record.Record) (write, *record.Fault) {
	w := write{statement: s, args: carve(&e.args, len(s.params))}
	values := carve(&e.values, len(s.params))
	for i := range s.params {
		p := &s.params[i]
		w.args[i] = &values[i]
		text := p.constant
		if p.field >= 0 {
			text = rec.Fields[p.field]
		}
		fault := meansNull
		if p.convert != nil && text != nil {
			e.scratch, fault = p.convert(e.scratch[:0], text)
		}
		switch {
		case p.convert == nil:
			values[i] = carve(&e.bytes, 8) // the timestamp
		case fault == nil:
			values[i] = carve(&e.bytes, len(e.scratch))
			copy(values[i], e.scratch)
		case fault != meansNull:
			fault.Column = p.name
			return w, fault
		case p.unsets || p.optional && rec.Missing[p.field]:
			w.args[i] = cql.Unset
		}
		if p.inKey {
			if fault := checkKey(s, i, values[i]); fault != nil {
				return w, fault
			}
		}
		w.size += len(values[i])
	}
	if w.size > e.maxBytes {
		return w, &record.Fault{Code: codeTooLarge, Message: fmt.Sprintf(
			"the record's values take %d bytes, and MaxWriteBytes is %d; raise it together with the cluster's limits", w.size, e.maxBytes)}
	}
	return w, nil
}

// checkKey refuses only the keys that Cassandra does.
func checkKey(s *statement, i int, value cql.Value) *record.Fault {
	name, columns := s.params[i].name, s.target.columns
	wholePartitionKey := columns[0].name == name && (len(columns) == 1 || columns[1].kind != "partition_key")
	switch {
	case value == nil:
		return &record.Fault{Column: name, Code: codeNullKey, Message: "a column of the primary key cannot be NULL"}
	case len(value) == 0 && wholePartitionKey:
		return &record.Fault{Column: name, Code: codeNullKey, Message: "a partition key of one column cannot be empty"}
	case len(value) > math.MaxUint16:
		return &record.Fault{Column: name, Code: codeTooLarge, Message: fmt.Sprintf("a key holds at most 65535 bytes, and this has %d", len(value))}
	}
	return nil
}

// carve cuts n elements, never nil, off a slab that it renews as needed.
func carve[T any](slab *[]T, n int) []T {
	const slabLength = 8192
	if len(*slab) < n || *slab == nil {
		*slab = make([]T, max(n, slabLength))
	}
	piece := (*slab)[:n:n]
	*slab = (*slab)[n:]
	return piece
}

// counts says what became of the first n rows.
func (b *encoded) counts(n int) checkpoint.Counts {
	counts := checkpoint.Counts{Read: int64(n)}
	byVerb := [...]*int64{insertVerb: &counts.Inserted, updateVerb: &counts.Updated, deleteVerb: &counts.Deleted}
	b.outcomes(n, func(reject operators.Reject) { reject.CountIn(&counts) }, func(statements []*statement) {
		if len(statements) == 0 {
			counts.Filtered++
			return
		}
		counts.Applied++
		for _, s := range statements {
			*byVerb[s.verb]++
		}
	})
	return counts
}

// filled lists the tables in which the first n rows left rows for good.
func (b *encoded) filled(n int) (tables []*table) {
	inserted := make([]bool, len(b.program.all))
	b.outcomes(n, func(operators.Reject) {}, func(statements []*statement) {
		for _, s := range statements {
			inserted[s.place] = s.verb == insertVerb
		}
	})
	for _, s := range b.program.all {
		if inserted[s.place] && b.program.keepsRows(s.target) {
			tables = append(tables, s.target)
		}
	}
	return tables
}

func (b *encoded) outcomes(n int, rejected func(operators.Reject), ran func([]*statement)) {
	rejects := b.rejects
	for i, route := range b.routes[:n] {
		if len(rejects) > 0 && rejects[0].Index == i {
			rejected(rejects[0])
			rejects = rejects[1:]
		} else {
			ran(b.program.route(route))
		}
	}
}
