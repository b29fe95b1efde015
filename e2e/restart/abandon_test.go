package restart

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

// startsAfresh checks that the next run begins at its first step, and can itself be resumed.
func (j *job) startsAfresh() {
	j.T.Helper()
	j.hasItems(50)
	j.db.Exec("TRUNCATE items, audit")
	j.killAt(21)
	j.run().Exits(0).Says("after record 20")
	j.isFinished(100)
}

func TestAbandonByNameLeavesTheTargetToTheNextRun(t *testing.T) {
	j := newJob(t)
	g := j.gate(51)
	p := g.holds(j.start())
	j.Run("abandon", "nightly").Exits(8).Says("already running", "loader terminate nightly")
	p.Signal(syscall.SIGTERM)
	p.Exits(16)
	g.open()
	j.Run("abandon", "nightly").Exits(0).Says("50 records that step fill applied stay in public.items")
	j.expect("SELECT count(*) FROM loader_restart_log", "2")
	j.startsAfresh()
	j.Run("history", "nightly").Exits(0).Says("nightly-1: abandoned", "nightly-2: finished")
	j.Run("abandon", "nightly").Exits(8).Says("no unfinished run")
}

func TestAbandonWithTheScriptClearsAtOnce(t *testing.T) {
	j := newJob(t)
	j.killAt(51)
	old := j.elsewhere()
	j.abandonWithScript().Exits(0).Says("50 records that step fill applied stay")
	j.expect("SELECT count(*) FROM loader_restart_log", "0")
	old.refuses(nil, "old copy")
	j.startsAfresh()
}

func TestAbandonAfterALostJournal(t *testing.T) {
	j := newJob(t)
	j.killAt(51)
	j.StateDir = t.TempDir()
	j.Run("abandon", "nightly").Exits(8).Says("-f SCRIPT")
	j.abandonWithScript().Exits(0).Says("50 records")
	j.startsAfresh()
}

func TestAbandonAfterADamagedJournal(t *testing.T) {
	thorough(t)
	t.Parallel()
	for _, file := range []string{"head", "inputs"} {
		for name, abandon := range map[string]func(*job){
			"by name":         func(j *job) { j.Run("abandon", "nightly").Exits(0) },
			"with the script": func(j *job) { j.abandonWithScript().Exits(0).Says("50 records") },
		} {
			t.Run(file+" "+name, func(t *testing.T) {
				j := newJob(t)
				j.killAt(51)
				content, err := os.ReadFile(j.stored(file))
				must(t, err)
				damaged := append([]byte{}, content...)
				damaged[len(damaged)/2] ^= 1
				must(t, os.WriteFile(j.stored(file), append(damaged, content...), 0o600))
				j.refuses(nil, "damaged", abandonHint)
				abandon(j)
				j.startsAfresh()
			})
		}
	}
}

func TestAbandonLeavesALiveRunAndAnotherScriptsAlone(t *testing.T) {
	j := newJob(t)
	p, stranger := j.trickle(), *j.Site
	j.Run("pause", "nightly").Exits(0)
	stranger.StateDir = t.TempDir()
	stranger.Run("abandon", "nightly", "-f", "job.tpt", "-v", "vars.toml").Exits(8).Says("is running", "loader terminate nightly")
	j.Run("terminate", "nightly").Exits(0)
	p.Exits(16)

	j.script(prepare, dataStep("other", "INSERT INTO items VALUES (:n, :note);", "@Input"))
	stranger.Run("abandon", "nightly", "-f", "job.tpt", "-v", "vars.toml").Exits(8).Says("step fill, which is not in this script")
	j.abandonWithScript().Exits(8).Says("step fill, which is not in this script")
	j.script(prepare, dataStep("fill", "INSERT INTO audit VALUES (:note);", "@Input"), report)
	j.abandonWithScript().Exits(8).Says("loads other tables")
	j.script(prepare, fill, report)
	j.run(set("StreamRate=0")...).Exits(0)
	j.isFinished(100)
}

func TestAbandonReportsWhatReallyStays(t *testing.T) {
	j := newJob(t)
	j.Write("vars.toml", variables+"FileReaderArchiveDirectoryPath = 'done'\n")
	j.run("--stop-after", "fill").Exits(16)
	j.db.Exec("TRUNCATE items")
	p := j.abandonWithScript().Exits(0).Says("applied 100 records, and since then public.items was emptied", "archived 1 file", "done/a.txt")
	if strings.Contains(p.Output(), "stay in") {
		t.Errorf("no rows stay:\n%s", p.Output())
	}
}

func TestTheRunAfterAnAbandonedOneLoadsWhatIsMissing(t *testing.T) {
	j := newJob(t, fill, dataStep("more", "INSERT INTO items VALUES (:n, :note);", "'more.txt'"))
	j.Write("more.txt", records(101, 150))
	j.killAt(121)
	j.Run("abandon", "nightly").Exits(0)
	j.run().Exits(0).Says("Passing over in/a.txt", "first 20 records of more.txt")
	j.hasItems(150)
	j.run().Exits(8).Says("--again")
}
