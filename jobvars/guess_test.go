package jobvars

import (
	"strings"
	"testing"
)

func TestOddlyWrittenPasswordsAreMaskedWhereverTheyTurnUp(t *testing.T) {
	for _, text := range []string{
		"CREATE ROLE r PASSWORD $$hunter$$ BOGUS", "CREATE ROLE r PASSWORD $x$hunter", `CREATE ROLE r PASSWORD "hunter`, "CREATE ROLE r PASSWORD 'hunter",
		`ALTER USER "a b" WITH LOGIN PASSWORD "hunter"`, "CREATE ROLE r PASSWORD hunter VALID UNTIL 'x'", "create role r\npassword'hunter'",
		"CREATE ROLE r PASSWORD /* ; */ U&'hunter'", "CREATE USER u AS PERM = 0, PASSWORD = hunter;", "CREATE ROLE r WITH PASSWORD = $$hunter$$ AND LOGIN = true",
		"DO $$BEGIN EXECUTE 'ALTER ROLE r PASSWORD ''hunter'''; END$$", `ALTER USER MAPPING FOR u SERVER s OPTIONS (SET "password" 'hunter')`,
		"CREATE SERVER s OPTIONS (password $p$hunter$p$)", "SELECT dblink_connect('host = h password = hunter')",
		"postgres://etl%3Ahunter@h", "postgres://etl%3ahunter%40h", "postgres://etl:hunter", "etl:hunter@h:5432/db",
		"postgres://h/db?pass%77ord=hunter&a=b", "postgres://h?PASSWORD%3Dhunter", "postgres://h?oauth_client_secret=hunter", "PGSSLPASSWORD=hunter psql",
	} {
		var secrets Secrets
		secrets.AddEmbedded(text)
		const echo = `: syntax error at or near "hunter"`
		if got, want := secrets.Mask(text+echo), strings.ReplaceAll(text+echo, "hunter", Masked); secrets.Mask(text) != strings.ReplaceAll(text, "hunter", Masked) || !strings.HasSuffix(got, `"****"`) {
			t.Errorf("got %s, want %s", got, want)
		}
		if got := secrets.MaskStably(text); got != text {
			t.Errorf("the digest of %s has changed", text)
		}
	}
}

func TestWhatIsNoPasswordIsShown(t *testing.T) {
	for _, text := range []string{
		"CREATE TABLE u (password text, a int)", "ALTER ROLE r PASSWORD NULL", "CREATE ROLE password LOGIN", `CREATE ROLE "my password" LOGIN`,
		"ALTER ROLE r PASSWORD '' LOGIN", "ALTER ROLE r LOGIN; SELECT password FROM u", "ALTER USER MAPPING FOR u SERVER s OPTIONS (DROP password, DROP other)",
		"UPDATE u SET host = 'h', password = :p", "SELECT password $1", "postgres://[::1]:5432/db?user=a%40b", "postgres://h:5432?user=a%40b", "postgres://h:5432",
		"postgres://a%40b@h", "mailto:ops@h.example", "09:30@home",
	} {
		var secrets Secrets
		if secrets.AddEmbedded(text); secrets.Mask(text) != text {
			t.Errorf("%s became %s", text, secrets.Mask(text))
		}
	}
}
