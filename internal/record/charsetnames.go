package record

import (
	"regexp"
	"strings"
)

// charsetAliases gives the registered names for those of Teradata, PostgreSQL,
// Oracle, MySQL, Python and Windows, in upper case and without punctuation.
var charsetAliases = map[string]string{
	"": "UTF-8", "UTF8": "UTF-8", "UTF8MB3": "UTF-8", "UTF8MB4": "UTF-8", "UTF8SIG": "UTF-8", "UTF8BOM": "UTF-8", "AL32UTF8": "UTF-8",
	"UTF16": "UTF-16LE", "UTF16LE": "UTF-16LE", "AL16UTF16LE": "UTF-16LE", "UTF16BE": "UTF-16BE", "AL16UTF16": "UTF-16BE",
	"ASCII": "US-ASCII", "USASCII": "US-ASCII", "US7ASCII": "US-ASCII",
	"LATIN": "ISO-8859-1", "LATIN1": "ISO-8859-1", "LATIN10A": "ISO-8859-1", "LATIN2": "ISO-8859-2", "LATIN7": "ISO-8859-13",
	"LATIN9": "ISO-8859-15", "LATIN90A": "ISO-8859-15",
	"LATIN12520A": "windows-1252", "LATIN12523A0": "windows-1252", "LATIN12501A0": "windows-1250",
	"CYRILLIC12512A0": "windows-1251", "LATIN12547A0": "windows-1254", "HEBREW12555A0": "windows-1255",
	"ARABIC12566A0": "windows-1256", "LATIN12588A0": "windows-1258", "THAI8744A0": "windows-874",
	"KOI8R": "KOI8-R", "CL8KOI8R": "KOI8-R", "KOI8U": "KOI8-U", "MACROMAN": "macintosh",
	"SHIFTJIS": "Shift_JIS", "KANJISJIS0S": "Shift_JIS", "KANJI9321S0": "Shift_JIS", "JA16SJIS": "Shift_JIS",
	"EUCJP": "EUC-JP", "UJIS": "EUC-JP", "KANJIEUC0U": "EUC-JP", "JA16EUC": "EUC-JP",
	"EUCCN": "GBK", "SCHGB23121T0": "GBK", "SCHINESE9366R0": "GBK", "ZHS16GBK": "GBK",
	"TCHBIG51R0": "Big5", "TCHINESE9508R0": "Big5", "ZHT16BIG5": "Big5",
	"EUCKR": "EUC-KR", "UHC": "EUC-KR", "HANGULKSC56012R4": "EUC-KR", "HANGUL9497R0": "EUC-KR",
}

// codePages are those of Windows whose registered name does not follow from their number.
var codePages = map[string]string{
	"65001": "UTF-8", "1200": "UTF-16LE", "1201": "UTF-16BE", "20127": "US-ASCII", "28591": "ISO-8859-1", "28592": "ISO-8859-2",
	"28605": "ISO-8859-15", "932": "Shift_JIS", "936": "GBK", "949": "EUC-KR", "950": "Big5", "874": "windows-874", "858": "IBM00858",
}

var (
	isoName      = regexp.MustCompile(`^(?:[A-Z]+8)?(?:ISO)?8859P?(\d\d?)$`)
	codePageName = regexp.MustCompile(`^(?:CP|MS|WIN|WINDOWS|IBM|[A-Z]+(?:8|16)(?:MSWIN|PC))?(\d{3,5})$`)
)

// registeredName comes before the web's list of names, which reads several of ISO's as Windows' sets.
func registeredName(name string) string {
	name = strings.TrimSpace(name)
	key := strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToUpper(name))
	if registered, ok := charsetAliases[key]; ok {
		return registered
	}
	if part := isoName.FindStringSubmatch(key); part != nil {
		return "ISO-8859-" + part[1]
	}
	page := codePageName.FindStringSubmatch(key)
	switch {
	case page == nil:
		return name
	case codePages[page[1]] != "":
		return codePages[page[1]]
	case strings.HasPrefix(page[1], "125"):
		return "windows-" + page[1]
	}
	return "IBM" + page[1]
}
