package pglogon

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var tlsVersions = map[string]uint16{"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}

// secure adds to the driver's TLS settings those that it does not know.
func (s settings) secure(config *tls.Config) error {
	for name, version := range map[string]*uint16{"ssl_min_protocol_version": &config.MinVersion, "ssl_max_protocol_version": &config.MaxVersion} {
		var known bool
		if *version, known = tlsVersions[strings.ToLower(s[name])]; !known {
			return s.fault(name, "it must be TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
		}
	}
	if config.MaxVersion != 0 && config.MaxVersion < config.MinVersion {
		return s.fault("ssl_max_protocol_version", "it is below %s", s.named("ssl_min_protocol_version"))
	}
	byDriver := config.VerifyPeerCertificate
	if config.InsecureSkipVerify && byDriver == nil {
		return nil // as in libpq, a certificate that is not verified is not looked up either
	}
	if _, err := s.revocations(); err != nil {
		return err
	}
	config.VerifyPeerCertificate = func(presented [][]byte, chains [][]*x509.Certificate) (err error) {
		if byDriver != nil {
			err = byDriver(presented, chains)
		}
		if err == nil {
			err = s.checkRevoked(presented, config.RootCAs)
		}
		if err != nil {
			return &tls.CertificateVerificationError{Err: err}
		}
		return nil
	}
	return nil
}

// revocation is of the older kind, since x509.ParseRevocationList refuses the
// lists of version 1 that `openssl ca` writes unless told otherwise.
type revocation = pkix.CertificateList //nolint:staticcheck // see above

// hashedList is the name that `openssl rehash` gives a list.
var hashedList = regexp.MustCompile(`^[0-9a-f]{8}\.r\d+$`)

// revocations reads the lists afresh, since a job may outlast one.
func (s settings) revocations() (lists []*revocation, err error) {
	if path := s["sslcrl"]; path != "" {
		if lists, err = readRevocations(path); err != nil {
			return nil, s.fault("sslcrl", "%w", err)
		}
	}
	if dir := s["sslcrldir"]; dir != "" {
		entries, err := os.ReadDir(dir)
		entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !hashedList.MatchString(entry.Name()) })
		if err == nil && len(entries) == 0 && len(lists) == 0 {
			err = fmt.Errorf("%s has no revocation list under a hashed name; run openssl rehash on it", dir)
		}
		for _, entry := range entries {
			more, failure := readRevocations(filepath.Join(dir, entry.Name()))
			lists, err = append(lists, more...), errors.Join(err, failure)
		}
		if err != nil {
			return nil, s.fault("sslcrldir", "%w", err)
		}
	}
	return lists, nil
}

func readRevocations(path string) (lists []*revocation, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "X509 CRL" {
			continue
		}
		list, err := x509.ParseDERCRL(block.Bytes) //nolint:staticcheck // see revocation
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		lists = append(lists, list)
	}
	if len(lists) == 0 {
		return nil, fmt.Errorf("%s holds no revocation list in PEM format", path)
	}
	return lists, nil
}

func (s settings) checkRevoked(presented [][]byte, roots *x509.CertPool) error {
	lists, err := s.revocations()
	if err != nil || len(lists) == 0 {
		return err
	}
	certificates, err := x509.ParseCertificates(bytes.Join(presented, nil))
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range certificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	chains, err := certificates[0].Verify(options)
	for _, chain := range chains {
		if err = checkChain(chain, lists); err == nil {
			return nil
		}
	}
	if s["sslcrl"] == "" {
		return s.fault("sslcrldir", "%w", err)
	}
	return s.fault("sslcrl", "%w", err)
}

// checkChain asks, as libpq does, for a current list from every issuer.
func checkChain(chain []*x509.Certificate, lists []*revocation) error {
	for i, certificate := range chain {
		issuer, current := chain[min(i+1, len(chain)-1)], false
		for _, list := range lists {
			if issuer.CheckCRLSignature(list) != nil { //nolint:staticcheck // see revocation
				continue
			}
			content, now := list.TBSCertList, time.Now()
			for _, revoked := range content.RevokedCertificates {
				if revoked.SerialNumber.Cmp(certificate.SerialNumber) == 0 && bytes.Equal(certificate.RawIssuer, issuer.RawSubject) {
					return fmt.Errorf("the certificate of %s is revoked; the server needs a new one", certificate.Subject)
				}
			}
			current = current || !now.Before(content.ThisUpdate) && (content.NextUpdate.IsZero() || now.Before(content.NextUpdate))
		}
		if !current {
			return fmt.Errorf("there is no current revocation list from %s; fetch its latest", issuer.Subject)
		}
	}
	return nil
}
