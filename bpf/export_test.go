package bpf

import "github.com/cilium/ebpf"

// Run has the kernel run the program on a frame. It returns the frame if that is left to Linux.
func (p *Program) Run(frame []byte) ([]byte, error) {
	options := ebpf.RunOptions{Data: frame, DataOut: make([]byte, len(frame))}
	verdict, err := p.code.Run(&options)
	if verdict != xdpPass {
		return nil, err
	}
	return options.DataOut, err
}
