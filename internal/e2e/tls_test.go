package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"switchboard/internal/e2e/programs"
)

// writeCertificate puts cert.pem and key.pem for 127.0.0.1 into the folder, and makes the roots trust it.
func writeCertificate(t *testing.T, dir string, serial int64, roots *x509.CertPool) (cert, key string) {
	private := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: Must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))(t)})
	roots.AppendCertsFromPEM(chain)
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	Check(t, os.WriteFile(cert, chain, 0o600))
	Check(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(private))(t)}), 0o600))
	return cert, key
}

func (s *Server) trusting(roots *x509.CertPool) *Server {
	s.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	return s
}

func (s *Server) serial() string {
	s.T.Helper()
	s.HTTP.CloseIdleConnections()
	resp, err := s.HTTP.Do(s.Request(http.MethodGet, "/healthz", ""))
	Check(s.T, err)
	defer resp.Body.Close()
	return resp.TLS.PeerCertificates[0].SerialNumber.String()
}

func TestWholeFlowOverOurOwnTLS(t *testing.T) {
	t.Parallel()
	dir, roots := t.TempDir(), x509.NewCertPool()
	cert, key := writeCertificate(t, dir, 1, roots)
	w := populate(StartBinary(t, "--tls-cert", cert, "--tls-key", key).trusting(roots))
	Equal(t, "the base URL", w.URL, "https://"+w.Addr)
	for _, era := range Eras {
		w.mainJob(era)
	}
	reply := w.PostForm("/ui/login", Form("email", w.owner.Email, "password", Password))
	Equal(t, "HSTS", reply.Header.Get("Strict-Transport-Security"), "max-age=31536000")
	cookie := Must(http.ParseSetCookie(reply.Header.Get("Set-Cookie")))(t)
	Equal(t, "the cookie", fmt.Sprintln(cookie.Name[:7], cookie.Path, cookie.Secure, cookie.HttpOnly, cookie.Domain), "__Host- / true true \n")
	Equal(t, "HSTS on plain http", Start(t).Get("/healthz").Header.Get("Strict-Transport-Security"), "")

	Check(t, os.WriteFile(key, []byte("half written"), 0o600))
	Eventually(t, "a look at the files", func() bool {
		return w.serial() == "1" && strings.Contains(w.Output.String(), "keeping the certificate")
	})
	writeCertificate(t, dir, 2, roots)
	Eventually(t, "the new certificate", func() bool { return w.serial() == "2" })
}

func TestCertificateByACMEIsKeptSealed(t *testing.T) {
	t.Parallel()
	dns := programs.Pebble.Need(t)
	dir, roots := t.TempDir(), x509.NewCertPool()
	cert, key := writeCertificate(t, dir, 1, roots)
	port, dnsPort, control, authority, manage := programs.FreePort(), programs.FreePort(), programs.FreePort(), programs.FreePort(), programs.FreePort()
	// Every name resolves to 127.0.0.1, where the authority checks the challenge.
	Beside(t, control, exec.Command(dns, "-dns01", "127.0.0.1:"+dnsPort, "-management", "127.0.0.1:"+control, "-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6="))
	pebble := exec.Command("pebble", "-dnsserver", "127.0.0.1:"+dnsPort, "-config", writeFile(t, fmt.Sprintf(
		`{"pebble":{"listenAddress":"127.0.0.1:%s","managementListenAddress":"127.0.0.1:%s","certificate":%q,"privateKey":%q,"httpPort":1,"tlsPort":%s}}`,
		authority, manage, cert, key, port)))
	pebble.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}
	Beside(t, authority, pebble)

	const base = "https://switchboard.example:8443"
	flags := []string{"--listen", "127.0.0.1:" + port, "--base-url", base, "--acme", "--acme-directory", "https://127.0.0.1:" + authority + "/dir", "--ca-file", cert}
	s := StartBinary(t, flags...).trusting(roots)
	s.dialTo(base, func() string { return s.Addr })
	roots.AppendCertsFromPEM([]byte(s.Get("https://127.0.0.1:" + manage + "/roots/0").Want(http.StatusOK).Body))
	first := s.serial()
	populate(s).mainJob(Modern)
	s.Restart(flags...)
	Equal(t, "the certificate after a restart", s.serial(), first)
	Lacks(t, s.stored(), "PRIVATE KEY")
}

func TestWholeFlowThroughNginxWithTheDocumentedSnippet(t *testing.T) {
	t.Parallel()
	nginx, dir, port, roots := programs.Nginx.Need(t), t.TempDir(), programs.FreePort(), x509.NewCertPool()
	cert, key := writeCertificate(t, dir, 1, roots)
	s := StartBinary(t, "--base-url", "https://127.0.0.1:"+port, "--trusted-proxies", "127.0.0.1").trusting(roots)
	snippet := strings.NewReplacer("listen 443", "listen 127.0.0.1:"+port, "127.0.0.1:8080", s.Addr,
		"/etc/ssl/switchboard/fullchain.pem", cert, "/etc/ssl/switchboard/privkey.pem", key).Replace(doc(t, "deploy/nginx.conf"))
	config := "daemon off; master_process off; pid nginx.pid; events {} http {"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path " + dir + ";"
	}
	Beside(t, port, exec.Command(nginx, "-p", dir, "-e", "stderr", "-c", writeFile(t, config+"access_log off;\n"+snippet+"}")))

	w := populate(s)
	for _, era := range Eras {
		w.mainJob(era)
	}
	task := w.Peer(w.endpoint).Stream("SendStreamingMessage", Message("m", onCI))
	Contains(t, Receive(t, "the task", task.Events), "TASK_STATE_SUBMITTED")
	hook := w.owner.Webhook("ci", "token", "")
	w.Do(http.MethodPost, hook.URL, strings.Repeat("x", 25<<20), "Authorization", Bearer(hook.Secret)).Want(http.StatusAccepted)
}
