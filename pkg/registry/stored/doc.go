// Package stored holds what the registries of all kinds share: a cheap consistent read, the status
// subresource and tables.
package stored
