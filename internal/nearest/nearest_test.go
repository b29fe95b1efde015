package nearest

import "testing"

func TestOnlyWhatIsNearIsSuggested(t *testing.T) {
	names := []string{"id", "x", "name", "first_name", "orders"}
	for typo, want := range map[string]string{
		"anme": "name", "NAM": "name", "frist name": "first_name", "ordr": "orders", "di": "id",
		"zip": "", "age": "", "date": "", "y": "", "": "", "Unnamed: 0": "",
	} {
		if best, likely := Name(typo, names); likely != (want != "") || likely && best != want {
			t.Errorf("%q: %q, %v; want %q", typo, best, likely, want)
		}
	}
}
