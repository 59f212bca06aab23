package kafka

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"weft/dataplane/control"
	"weft/nodes/kafka/client"
)

// maxFile is several times a bundle of all public authorities.
const maxFile = 1 << 20

// access is how to reach the brokers. It holds no secret, only the paths of files.
type access struct {
	brokers                   string
	tls                       bool
	ca, cert, key, serverName string
	mechanism, user, password string
}

// read reads the files. No error has any of their contents.
func (a access) read() (*client.Access, error) {
	var failure error
	content := func(what, path string) string {
		text, err := readFile(path)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("kafka's %s: %w", what, err))
		}
		return text
	}
	full := &client.Access{
		Brokers: a.brokers, TLS: a.tls, ServerName: a.serverName,
		CA: content("ca", a.ca), Cert: content("cert", a.cert), Key: content("key", a.key),
		Mechanism: a.mechanism, User: a.user, Password: content("password-file", a.password),
	}
	if failure != nil {
		return nil, failure
	}
	_, err := full.TLSConfig()
	return full, err
}

// readFile leaves out the byte-order mark and the last line's end, which editors add.
func readFile(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := control.Open("/", path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	text := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if err == nil && (text == "" || len(data) > maxFile) {
		err = fmt.Errorf("%s is empty, or has over %d bytes", path, maxFile)
	}
	return text, err
}
