// Package stored holds what the registries of all kinds share: a cheap consistent read,
// the feed of their informers, the status subresource and tables.
package stored
