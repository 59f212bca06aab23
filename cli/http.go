package cli

import (
	"errors"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"weft/cli/web"
	"weft/dataplane/control"
)

func addHTTPFlags(c *cobra.Command, o *web.Options) {
	c.Flags().StringVar(&o.Address, "http", "", "serve metrics, the API and the page at this `address`, such as localhost:8080; a takeover keeps it, unless this is off")
	c.Flags().StringVar(&o.Cert, "http-cert", "", "`file` with the TLS certificate, which any address but loopback needs")
	c.Flags().StringVar(&o.Key, "http-key", "", "`file` with the certificate's key")
	c.Flags().StringVar(&o.ReadToken, "http-read-token", "", "`file` with the token that may only look, made if missing (default SOCKET.read-token)")
	c.Flags().StringVar(&o.WriteToken, "http-write-token", "", "`file` with the token that has the daemon's powers, made if missing (default SOCKET.write-token)")
}

// listenHTTP opens the port, if one is asked for or a predecessor has one.
func (d *daemon) listenHTTP(o *origin) (err error) {
	options := d.http
	var inherited *os.File
	if p := o.predecessor; p != nil && p.HTTP != nil {
		inherited = p.HTTP
		defer inherited.Close()
		if options == (web.Options{}) {
			if options, err = p.HTTPOptions(); err != nil {
				return err
			}
		}
	}
	switch {
	case options == web.Options{}, options.Address == "off":
	case options.Address == "":
		err = errors.New("the other --http flags need --http ADDRESS")
	default:
		o.port, err = web.Listen(options, d.socket, inherited)
	}
	return err
}

// prepareHTTP answers for health while the configuration loads, unless a predecessor still does.
func (o *origin) prepareHTTP(system *control.System, log *slog.Logger) {
	if o.port == nil {
		return
	}
	if o.web = web.NewServer(o.port, system, log); o.predecessor == nil {
		o.web.Start(log)
	}
}

// openHTTP serves everything, until its result is called.
func (o *origin) openHTTP(log *slog.Logger) (stop func()) {
	if o.web == nil {
		return func() {}
	}
	if o.web.Configured(); o.predecessor != nil {
		o.web.Start(log)
	}
	return o.web.Stop
}
