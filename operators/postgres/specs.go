// Package postgres holds the operators that talk to PostgreSQL.
//
// Load, Update, Stream and Inserter are one consumer with different settings.
// It compiles a step's DML into a program (program.go), encodes each block
// (batch.go), and applies it either a set at a time (bulk.go) or a record at a
// time (rowwise.go), under the protocol in pipeline.go and ahead.go.
//
// Nothing relies on session state or leaves any (session.go), so a pooler in
// transaction mode works.
package postgres

import (
	"slices"

	"loader/operators"
)

// The names after TYPE.
const (
	typeLoad     = "LOAD"
	typeUpdate   = "UPDATE"
	typeStream   = "STREAM"
	typeInserter = "INSERTER"
	typeDDL      = "DDL"
	typeExport   = "EXPORT"
	typeSelector = "SELECTOR"
)

const maxSessions = 64

var logonAttrs = []operators.Attr{
	{Name: "TdpId", Doc: "The server: host[:port], a socket directory, or a postgres:// URL. What is unset comes from the PG* variables, .pgpass and the service file."},
	{Name: "Database", Doc: "The database."},
	{Name: "WorkingDatabase", Doc: "The schema of unqualified names."},
	{Name: "UserName", Doc: "The role to log on as."},
	{Name: "UserPassword", Secret: true, Doc: "Its password."},
	{Name: "QueryBandSessInfo", NoSecrets: true, Doc: "The application name that the server shows."},
	{Name: "LockTimeout", Kind: operators.Int, Max: 2_000_000, Doc: "Seconds to wait for another session's lock before failing. Unset, the server's setting holds."},
	{Name: "TenacityHours", Kind: operators.Int, Max: 100_000, Default: "4", Doc: "How long to wait for a server that went away; 0 leaves only the restarts of -R."},
	{Name: "TenacitySleep", Kind: operators.Int, Max: 100_000, Doc: "The longest wait between those tries, in minutes. Unset, 10 seconds."},
	{Name: "SilenceTimeout", Kind: operators.Int, Min: 1, Max: 100_000, Default: "20", Doc: "Seconds after which a connection that the server is not working for counts as lost."},
}

var sessionsAttr = operators.Attr{
	Name: "MaxSessions", Kind: operators.Int,
	Doc: "Connections that load, at most 64. Unset, the instance count if above 1; otherwise one for Stream, and two more than the cores, up to 8, for the others.",
}

var targetAttr = operators.Attr{Name: "TargetTable", Doc: "The table of $INSERT and $UPSERT, and of an inferred schema."}

var rejectAttrs = []operators.Attr{
	{Name: "ErrorLimit", Kind: operators.Int, Doc: "Stop at this many rejects in the step, before the record that reaches it. 0 or unset is no limit."},
	{Name: "ErrorTable", Doc: "The table for rejects. Unset, the target's name with _et."},
	{Name: "ErrorTable1", Doc: "The table for rejects other than duplicate, missing and extra rows."},
	{Name: "ErrorTable2", Doc: "The table for duplicate, missing and extra rows."},
	{Name: "CommitMode", Kind: operators.Choice, Choices: []string{"Batch", "Row", "End"}, Default: "Batch", Doc: "Commit each block, each record, or stage everything and publish it in one transaction."},
	{Name: "PauseAcq", Kind: operators.Bool, Default: "No", Doc: "Stage as CommitMode End does, and stop before publishing."},
}

var streamAttrs = []operators.Attr{
	{Name: "Pack", Kind: operators.Int, Min: 1, Max: 100_000, Default: "1000", Doc: "The most records in one transaction."},
	{Name: "Rate", Kind: operators.Int, Doc: "The most records a minute. 0 or unset is no limit."},
	{Name: "Periodicity", Kind: operators.Int, Min: 1, Max: 600, Default: "600", Doc: "Into how many slices a minute's Rate is dealt."},
}

var queryAttrs = []operators.Attr{
	{Name: "SelectStmt", Class: operators.Rule, Doc: "The query."},
	{Name: "SourceTable", Class: operators.Rule, Doc: "The table to read whole, if there is no SelectStmt."},
	{Name: "SaveData", Kind: operators.Bool, Default: "Yes", Doc: "Save the result before loading any of it into a database. With No, a restart runs the query again, and refuses if the consumed part differs."},
}

func deferAttr(byDefault string) operators.Attr {
	return operators.Attr{
		Name: "DeferIndexes", Kind: operators.Bool, Default: byDefault,
		Doc: "When inserting into an empty table, drop its plain indexes and rebuild them at the end.",
	}
}

// withCommon adds the logon, and accepts without effect what only tunes a
// sibling operator, so that one definition serves with any TYPE.
func withCommon(own ...[]operators.Attr) []operators.Attr {
	attrs := slices.Concat(logonAttrs, teradataAttrs, slices.Concat(own...))
	idle := slices.Clone(teradataOnly)
	for _, attr := range slices.Concat(streamAttrs, rejectAttrs, []operators.Attr{sessionsAttr, targetAttr, deferAttr(""), deleteTaskAttr}) {
		idle = append(idle, attr.Name)
	}
	for _, name := range idle {
		if !slices.ContainsFunc(attrs, func(attr operators.Attr) bool { return attr.Name == name }) {
			attrs = append(attrs, operators.Attr{Name: name, Class: operators.NoEffect})
		}
	}
	return attrs
}

var errorListAttr = operators.Attr{
	Name: "ErrorList", Kind: operators.List,
	Doc: "Failures that roll back their group and let a step without records go on: SQLSTATEs, or Teradata's codes such as 3807.",
}

var specs = func() []*operators.Spec {
	loading := slices.Concat([]operators.Attr{targetAttr, sessionsAttr, deleteTaskAttr}, rejectAttrs)
	consumers := []*operators.Spec{{
		Type: typeLoad, Templates: []string{"LOAD"}, Prefixes: []string{"Load", "Target"},
		Doc:   "Inserts into an empty table, by binary COPY over parallel connections.",
		Attrs: withCommon(loading, []operators.Attr{deferAttr("Yes")}),
	}, {
		Type: typeUpdate, TypeAliases: []string{"UPDATE STANDALONE"},
		Templates: []string{"UPDATE", "DELETER"}, Prefixes: []string{"Update", "Deleter", "Target"},
		Doc:   "Applies any DML in large blocks, to a table with or without rows. Without a SELECT it runs its statements once.",
		Attrs: withCommon(loading, []operators.Attr{deferAttr("No"), errorListAttr}), Execute: execute,
	}, {
		Type: typeStream, Templates: []string{"STREAM"}, Prefixes: []string{"Stream", "Target"},
		Doc:   "Applies any DML in short transactions, at a limited rate if asked.",
		Attrs: withCommon(loading, streamAttrs),
	}, {
		Type: typeInserter, Templates: []string{"INSERTER"}, Prefixes: []string{"Inserter", "Target"},
		Doc:   "Applies everything in one transaction, which any bad record rolls back.",
		Attrs: withCommon([]operators.Attr{targetAttr, deleteTaskAttr}),
	}}
	for _, spec := range consumers {
		spec.OpenConsumer, spec.DescribeQuery = openConsumer, describeQuery
	}
	all := append(consumers, &operators.Spec{
		Type: typeDDL, Templates: []string{"DDL"}, Prefixes: []string{"DDL", "Target"},
		Doc:   "Runs groups of SQL statements, each group once and in one transaction.",
		Attrs: withCommon([]operators.Attr{errorListAttr}), Execute: execute, Save: save,
	}, &operators.Spec{
		Type: typeExport, Templates: []string{"EXPORT"}, Prefixes: []string{"Export", "Source"},
		Doc:   "Produces the rows of a query, through COPY.",
		Attrs: withCommon(queryAttrs), OpenProducer: openExport, Save: save,
	}, &operators.Spec{
		Type: typeSelector, Templates: []string{"SELECTOR"}, Prefixes: []string{"Selector", "Source"},
		Doc:   "The same as Export. It is the usual operator of a SAVE.",
		Attrs: withCommon(queryAttrs), OpenProducer: openExport, Save: save,
	})
	for _, spec := range all {
		spec.Check, spec.Explain, spec.Canonical = check, explain, canonical
		spec.OpenLedger, spec.Logon, spec.Repeats, spec.Tables = openLedger, logonKey, repeats, tablesOf
	}
	return all
}()

// Specs declares the PostgreSQL operators.
func Specs() []*operators.Spec { return specs }
