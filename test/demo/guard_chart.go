package main

import (
	"bytes"
	"fmt"
	"html"
	"time"
)

// The chart's size, and the edges of its plot, in pixels.
const (
	chartWidth, chartHeight = 860, 400
	plotLeft, plotRight     = 48, 650
	plotTop, plotBottom     = 100, 346
)

// The two lines differ in more than red and green, and are labelled where they end.
const (
	inkColor     = "#1f2328"
	mutedColor   = "#59636e"
	gridColor    = "#e6e9ec"
	neededColor  = "#cfd6dd"
	plainColor   = "#d1480c"
	guardedColor = "#0969da"
)

// chart is an SVG image in the making.
type chart struct {
	bytes.Buffer
	trace []moment
}

// drawTrace draws the replicas of both twins over time. The background is opaque, so that the
// image reads on a dark page too.
func drawTrace(trace []moment) []byte {
	const title = "During a canary, the stock HPA runs away. With the guard, it follows the load."
	c := &chart{trace: trace}
	c.add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13">`, chartWidth, chartHeight)
	c.add(`<title>%s</title>`, title)
	c.add(`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`)
	c.text(20, 32, inkColor, `font-size="17" font-weight="bold"`, title)
	c.text(20, 54, mutedColor, "", "Replicas of two identical Rollouts. Memory stays at 52% of a target of 85% throughout.")
	c.axes()

	end := trace[len(trace)-1]
	c.steps(neededColor, 11, func(m moment) int32 { return m.needed })
	c.steps(plainColor, 2.5, func(m moment) int32 { return m.plain.replicas })
	c.steps(guardedColor, 2.5, func(m moment) int32 { return m.guarded.replicas })
	const labelX = plotRight + 10
	c.text(labelX, c.y(end.plain.replicas)+4, plainColor, `font-weight="bold"`, fmt.Sprintf("HPA alone: %d", end.plain.replicas))
	c.text(labelX, c.y(end.guarded.replicas)+4, guardedColor, `font-weight="bold"`, fmt.Sprintf("With Scalebridge: %d", end.guarded.replicas))
	c.text(labelX, c.y(end.guarded.replicas)+22, mutedColor, "", "grey: what the load needs")
	c.add(`</svg>`)
	return c.Bytes()
}

func (c *chart) add(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *chart) text(x, y float64, color, attributes, text string) {
	c.add(`<text x="%.1f" y="%.1f" fill="%s" %s>%s</text>`, x, y, color, attributes, html.EscapeString(text))
}

func (c *chart) x(at time.Duration) float64 {
	return plotLeft + (plotRight-plotLeft)*float64(at)/float64(c.trace[len(c.trace)-1].at)
}

func (*chart) y(replicas int32) float64 {
	return plotBottom - (plotBottom-plotTop)*float64(replicas)/twinMaximum
}

func (c *chart) axes() {
	const centered = `text-anchor="middle"`
	for replicas := int32(0); replicas <= twinMaximum; replicas += 10 {
		c.add(`<path d="M%d %.1fH%d" stroke="%s"/>`, plotLeft, c.y(replicas), plotRight, gridColor)
		c.text(plotLeft-8, c.y(replicas)+4, mutedColor, `text-anchor="end"`, fmt.Sprint(replicas))
	}
	length := c.trace[len(c.trace)-1].at
	tick := max(5*time.Second, (length / 8).Truncate(5*time.Second))
	for at := time.Duration(0); at <= length; at += tick {
		c.text(c.x(at), plotBottom+18, mutedColor, centered, fmt.Sprint(at.Seconds()))
	}
	c.text((plotLeft+plotRight)/2, plotBottom+40, mutedColor, centered, "seconds, with the HPA polling every second instead of every 15")
	for _, m := range c.trace {
		if m.event != "" {
			c.add(`<path d="M%.1f %dV%d" stroke="%s" stroke-dasharray="3 4"/>`, c.x(m.at), plotTop-10, plotBottom, mutedColor)
			c.text(c.x(m.at), plotTop-16, inkColor, centered, m.event)
		}
	}
}

// steps draws a count as it is: level until it changes.
func (c *chart) steps(color string, width float64, count func(moment) int32) {
	level := count(c.trace[0])
	path := fmt.Sprintf("M%d %.1f", plotLeft, c.y(level))
	for _, m := range c.trace {
		if count(m) != level {
			level = count(m)
			path += fmt.Sprintf("H%.1fV%.1f", c.x(m.at), c.y(level))
		}
	}
	c.add(`<path d="%sH%d" fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round"/>`, path, plotRight, color, width)
}
