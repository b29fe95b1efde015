package file

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a machine may have no zone files

	"loader/internal/datefmt"
	"loader/internal/record"
	"loader/operators"
)

// standardInput is the FileName that stands for it.
const standardInput = "-"

type producer struct {
	settings
	options  record.Options
	policy   operators.ReadPolicy
	resuming bool
	// matched holds the names and patterns that have had a file.
	matched sync.Map
}

func newProducer(config operators.Config) *producer {
	p := &producer{settings: settings{Config: config}}
	p.options = p.reading()
	p.options.ReadDeferred = p.deferredFolders().read
	if err := p.options.Check(); err != nil {
		p.fault("", "%v", err)
	}
	if zone := p.Text("TimeZone"); zone != "" {
		if _, err := time.LoadLocation(zone); err != nil || zone == "Local" {
			p.fault("TimeZone", "there is no time zone %q; use a name such as UTC or Europe/Paris", zone)
		}
	}
	if _, err := datefmt.NewParser(p.dateFormats(), false); err != nil {
		p.fault("DateFormat", "DateFormat: %v", err)
	}
	p.policy = operators.ReadPolicy{
		Wanted:         p.wanted(),
		MaxRecordBytes: p.options.MaxRecordBytes,
		ExpectedRows:   -1,
		ByTime:         p.Text("VigilSortField") == "Time",
		AcceptLate:     p.Bool("AcceptLateFiles"),
		ErrorLimit:     p.Int("ErrorLimit"),
		Vigil:          p.vigil(),
	}
	names := config.List("FileName")
	p.policy.Stdin = slices.Contains(names, standardInput)
	p.policy.Named = p.options.Kind == record.CSV || p.options.Kind == record.JSONLines
	p.policy.Sorted = p.policy.ByTime || len(names) == 1 && !p.Bool("FileList")
	if p.IsSet("RowCount") {
		p.policy.ExpectedRows = p.Int("RowCount")
	}
	if folder := p.Text("ArchiveDirectoryPath"); folder != "" {
		p.policy.Archive = archive{filepath.Clean(folder)}
	}
	if name := p.Text("RecordErrorFileName"); name != "" {
		p.policy.ErrorFile = errorFileConfig(config.Name, name)
	}
	if p.policy.Stdin && (p.policy.Vigil != nil || p.policy.Archive != nil || p.Bool("FileList")) {
		p.fault("FileName", "standard input cannot be scanned, archived or used as a FileList")
	}
	return p
}

func (p *producer) wanted() string {
	var names []string
	for _, name := range p.Config.List("FileName") {
		if name == standardInput {
			names = append(names, "standard input")
		} else {
			names = append(names, p.path(name))
		}
	}
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func checkReader(use operators.Use) []operators.Finding {
	p := newProducer(use.Config)
	if len(p.findings) == 0 && use.Columns != nil {
		if _, err := p.Format(use.Columns); err != nil {
			p.fault("", "%v", err)
		}
	}
	return p.findings
}

func openProducer(_ context.Context, source operators.Source) (operators.Producer, error) {
	p := newProducer(source.Config)
	if err := p.err(); err != nil {
		return nil, err
	}
	p.resuming = source.Resuming
	return p, nil
}

func (p *producer) Columns(context.Context) ([]operators.Column, error) { return nil, nil }
func (p *producer) Policy() operators.ReadPolicy                        { return p.policy }
func (p *producer) Close() error                                        { return nil }

func (p *producer) Format(columns []operators.Column) (record.Format, error) {
	return record.New(p.spell(columns, p.options.Kind), p.options)
}
