package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// chart draws the ratios to VPP as SVG: a bar for each, with a tick at its target.
func chart(all []Comparison) []byte {
	const left, top, plot, row = 130, 34, 420, 22
	all = slices.DeleteFunc(slices.Clone(all), func(c Comparison) bool { return c.Ratio == 0 })
	widest := 1.0
	for _, c := range all {
		widest = max(widest, c.Ratio, c.Target)
	}
	x := func(ratio float64) int { return left + int(math.Round(plot*ratio/widest)) }
	bottom := top + row*len(all)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="20">Times as fast as VPP, per core (black marks are targets)</text>
`, left+plot+60, bottom+24, left)
	for i, c := range all {
		y := top + row*i
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="16" fill="#4c8dc9"/><text x="%d" y="%d">%.1f</text>`+"\n",
			left-8, y+13, c.Scenario, left, y, x(c.Ratio)-left, x(max(c.Ratio, c.Target))+6, y+13, c.Ratio)
		if c.Target > 0 {
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="2" height="20"/>`+"\n", x(c.Target)-1, y-2)
		}
	}
	fmt.Fprintf(&svg, `<path d="M%[1]d %[2]dV%[3]d" stroke="#c0392b" stroke-dasharray="3"/><text x="%[1]d" y="%[4]d" text-anchor="middle" fill="#c0392b">VPP</text>
</svg>
`, x(1), top-4, bottom, bottom+14)
	return []byte(svg.String())
}
