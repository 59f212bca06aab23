package kit

import "weft/nodes/iface"

// ReceiveOn chooses the worker on which frames arrive from now on.
func (r *Router) ReceiveOn(worker int) { r.wires.worker = worker }

// Alter changes what an interface's device says of itself, and lets the router follow.
func (r *Router) Alter(name string, change func(*iface.Info)) {
	r.t.Helper()
	i, err := iface.Find(r.Running().Config, name)
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	info := wire{&r.wires, name}.Info()
	change(&info)
	if r.wires.altered == nil {
		r.wires.altered = map[string]iface.Info{}
	}
	r.wires.altered[name] = info
	mode := "routed"
	if i.Monitor {
		mode = "monitor"
	}
	r.Run("set interface mode " + name + " " + mode) // it changes nothing, but makes a build
}

// JSON is like [Router.Try], for the commands' JSON form.
func (r *Router) JSON(commands string) (string, error) { return r.execute(commands, true) }
