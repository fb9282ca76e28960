// Package stored holds what the registries of all kinds share: their codec, a cheap consistent
// read, the feed of their informers, the status subresource and tables.
package stored
