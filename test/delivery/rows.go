// Package delivery takes workloads through two revisions of their manifests, with any tool, in a namespace
// that is labelled scalebridge.dev/keep-count and in an unlabelled twin. It checks every count that a watch sees.
package delivery

// none stands for a manifest without a count.
const none = -1

// A revision is what the manifests say of one workload.
type revision struct {
	count int
	// hpa is the count at which an HPA holds the workload. With 0 there is no HPA.
	hpa int
}

// A row is one way to lose a count.
type row struct {
	name          string
	before, after revision
	setting       setting
	// kept are the counts under the label, from the one before the second revision on.
	kept []int
	// stock is a count that a stock cluster comes to after that first one.
	stock int
	// late is set if Flux, which skips a write that its dry run finds idle, takes a second pass.
	late bool
}

// A setting is what else is true of a row. The zero value is nothing.
type setting int

const (
	// blind has an HPA without metrics.
	blind setting = iota + 1
	// recreated has its workload deleted between the revisions.
	recreated
	// canary is stopped as Flagger does it.
	canary
	// member is scaled through a ScaleGroup.
	member
	// listed has its count in a list, with a default of 0, and is scaled through a ScaleTarget.
	listed
)

var rows = []row{
	{name: "hpa-comes", before: revision{8, 0}, after: revision{none, 8}, kept: []int{8}, stock: 1},
	{name: "hpa-goes", before: revision{none, 2}, after: revision{8, 0}, kept: []int{2, 8}, stock: 8},
	{name: "hpa-goes-lower", before: revision{none, 6}, after: revision{2, 0}, kept: []int{6, 2}, stock: 2, late: true},
	{name: "reset", before: revision{2, 6}, after: revision{3, 6}, kept: []int{6}, stock: 3},
	{name: "removed", before: revision{4, 4}, after: revision{none, 4}, kept: []int{4}, stock: 1},
	{name: "stopped", before: revision{2, 6}, after: revision{0, 6}, kept: []int{6, 0}, stock: 0},
	{name: "no-hpa", before: revision{3, 0}, after: revision{2, 0}, kept: []int{3, 2}, stock: 2},
	{name: "blind-higher", setting: blind, before: revision{5, 5}, after: revision{9, 5}, kept: []int{5, 9}, stock: 9},
	{name: "blind-lower", setting: blind, before: revision{5, 5}, after: revision{3, 5}, kept: []int{5}, stock: 3},
	{name: "recreated", setting: recreated, before: revision{1, 6}, after: revision{1, 6}, kept: []int{6}, stock: 1},
	{name: "canary", setting: canary, before: revision{2, 2}, after: revision{3, 2}, kept: []int{0}, stock: 3},
	{name: "member", setting: member, before: revision{2, 4}, after: revision{1, 4}, kept: []int{4}, stock: 1},
	{name: "listed", setting: listed, before: revision{2, 4}, after: revision{none, 4}, kept: []int{4}, stock: 0},
	{name: "listed-hpa-goes", setting: listed, before: revision{2, 4}, after: revision{8, 0}, kept: []int{4, 8}, stock: 8},
}

func (r row) needsAPI() bool { return r.setting == member || r.setting == listed }
