// Package registration is the one writer of the server's MutatingWebhookConfiguration.
//
// The chart owns that object, and its webhooks name the kinds that are known beforehand. A webhook's
// rules are an atomic list, so a rule added to one would conflict with the next server-side apply. The
// server therefore adds whole webhooks of its own, each modelled on one of the chart's. A feature
// describes its [Webhook], and feeds the [Registrar] with what each namespace needs sent to it.
//
// Every write makes each kube-apiserver compile the webhooks again, and needs come from tenants.
// So a need outlasts its cause, every list has a limit, and so has the rate of writes.
package registration
