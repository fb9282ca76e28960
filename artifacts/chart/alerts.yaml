# Prometheus alert rules. Load this file as it is, or set monitoring.prometheusRule.
# It suits every install: without the API, the rules about it have no series to fire on.
groups:
- name: scalebridge
  rules:
  - alert: ScalebridgeUnavailable
    # The kube-apiserver reports this one, so it also fires when no replica can be scraped.
    expr: max by (name) (aggregator_unavailable_apiservice{name=~"v1\\.(apps\\.)?scalebridge\\.dev"}) == 1
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The APIService {{ $labels.name }} is unavailable.
      description: Its autoscalers stand still, and no namespace can be deleted. Check the server's pods and etcd.
      runbook_url: docs/troubleshooting.md#the-apiservice-is-not-available
  - alert: ScalebridgeDown
    # Each replica reports its certificate. Where there is an APIService, the rule above knows better.
    expr: |
      absent(scalebridge_serving_certificate_expiration_timestamp_seconds)
        unless on () aggregator_unavailable_apiservice{name="v1.scalebridge.dev"}
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: No replica of Scalebridge can be scraped.
      description: While it is down, rollouts are not guarded and one pass of a GitOps tool can reset every count. Check the server's pods.
      runbook_url: docs/troubleshooting.md#the-server-does-not-start
  - alert: ScalebridgeStoreMemberLost
    # One replica that misses it is enough, since two may be cut off from each other alone. An upgrade takes less long.
    expr: min by (member) (scalebridge_store_member_up) == 0 and on () max(scalebridge_store_has_quorum) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The store's member {{ $labels.member }} is down, or cut off.
      description: The store works, but stops if another member fails. Check that pod, its volume and its log.
      runbook_url: docs/troubleshooting.md#a-member-of-the-store-is-down
  - alert: ScalebridgeStoreQuorumLost
    # A replica that starts without a quorum reports nothing. ScalebridgeUnavailable covers that.
    expr: max(scalebridge_store_has_quorum) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: Most members of Scalebridge's store are down, or cut off.
      description: The API answers 503. Bring a second member back, or recover the store from the last.
      runbook_url: docs/troubleshooting.md#a-member-of-the-store-is-down
  - alert: ScalebridgeScaleRequestsFailing
    expr: |
      sum by (kind) (rate(scalebridge_scale_requests_total{outcome=~"unavailable|error"}[5m]))
        / sum by (kind) (rate(scalebridge_scale_requests_total[5m])) > 0.05
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: More than 5% of the Scale requests for {{ $labels.kind }} fail.
      description: Run `kubectl scalebridge explain -A` to see which autoscalers are affected, and why.
  - alert: ScalebridgeTargetNotReady
    expr: max by (namespace, name, reason) (scalebridge_scaletarget_unready) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: ScaleTarget {{ $labels.namespace }}/{{ $labels.name }} cannot be scaled ({{ $labels.reason }}).
      description: The message of its Ready condition has the cause and the remedy.
  - alert: ScalebridgeGroupMembersStale
    expr: max by (namespace, name) (scalebridge_scalegroup_stale_members) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: ScaleGroup {{ $labels.namespace }}/{{ $labels.name }} has members that cannot be read.
      description: They keep their last known counts. The group's status.members says why.
  - alert: ScalebridgeGuardUnchecked
    # A series that begins at 1 shows no increase, hence the second half.
    expr: |
      sum by (kind, namespace, name) (
        increase(scalebridge_guard_workload_writes_total{outcome="unchecked"}[10m]) > 0
        or (scalebridge_guard_workload_writes_total{outcome="unchecked"} > 0
          unless last_over_time(scalebridge_guard_workload_writes_total{outcome="unchecked"}[5m] offset 10m)))
    labels: {severity: warning}
    annotations:
      summary: The rollout guard lets writes to {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} through unchecked.
      description: It has had no metrics for 30 seconds, or finds no HPA. The Event GuardSkipped says which.
      runbook_url: docs/troubleshooting.md#writes-go-through-unchecked
  - alert: ScalebridgeWebhookNotCalled
    # Only one replica is called for a write, so all of them must have missed the same workload's.
    expr: |
      count by (namespace) (
        count by (kind, namespace, name) (scalebridge_guard_workload_uncalled_rescales{namespace!="_other"})
          >= scalar(count(scalebridge_serving_certificate_expiration_timestamp_seconds)))
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Namespace {{ $labels.namespace }} is labelled, but the guard's webhook is not called.
      description: HPAs have rescaled {{ $value }} of its workloads unguarded.
      runbook_url: docs/troubleshooting.md#the-webhook-is-not-called
  - alert: ScalebridgeCountsNotKept
    # The kube-apiserver reports this one, at the first write that passes for want of an answer. Its series begins at 1.
    expr: |
      sum(
        increase(apiserver_admission_webhook_fail_open_count{name=~"(other-kinds\\.)?keep-count\\.scalebridge\\.dev"}[5m]) > 0
        or (apiserver_admission_webhook_fail_open_count{name=~"(other-kinds\\.)?keep-count\\.scalebridge\\.dev"} > 0
          unless last_over_time(apiserver_admission_webhook_fail_open_count[5m] offset 5m)))
    labels: {severity: warning}
    annotations:
      summary: Writes to workloads have passed without an answer from the keep-count webhook.
      description: Counts may have been reset. Suspend your GitOps tool until the server answers again.
      runbook_url: docs/troubleshooting.md#the-webhook-is-not-called
  - alert: ScalebridgeKeepCountNotCalled
    # A replica that has had no call for a minute makes a dry run, which any replica may answer.
    expr: min(scalebridge_keep_count_webhook_uncalled) == 1
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: Namespaces are labelled, but the keep-count webhook is not called.
      description: The next apply will reset the counts that HPAs have set.
      runbook_url: docs/troubleshooting.md#the-webhook-is-not-called
  - alert: ScalebridgeHoldsNotInForce
    # A server that is down reports nothing, so this goes by its last report.
    expr: |
      absent(scalebridge_holds)
        and last_over_time(sum(scalebridge_holds{reason=~"Holding|Limited|NotStarted|NotTriggered"})[1d:1m]) > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: ScaleHolds exist, but no replica of Scalebridge can be scraped.
      description: While it is down no hold is in force, whatever its status says, and HPAs can go below their floors.
      runbook_url: docs/troubleshooting.md#the-server-does-not-start
  - alert: ScalebridgeHoldFailing
    expr: max by (reason) (scalebridge_holds{reason=~"TargetNotFound|FollowedNotFound|Forbidden|ScaleFailed|NoWebhook"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} ScaleHolds cannot do what they say ({{ $labels.reason }}).'
      description: Run `kubectl get scaleholds -A`. The message of a hold's condition Active has the cause and the remedy.
      runbook_url: docs/troubleshooting.md#a-hold-is-not-active
  - alert: ScalebridgeScaleInUnprotected
    expr: sum(increase(scalebridge_scale_in_unprotected_decreases_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: Safe scale-in cannot mark pods, so decreases take busy ones too.
      description: The Event ScaleInUnprotected names the workload and the cause.
      runbook_url: docs/troubleshooting.md#a-decrease-took-a-busy-pod
  - alert: ScalebridgeBusyPodsRemoved
    expr: sum(increase(scalebridge_scale_in_busy_pods_removed_total[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: Pods under safe scale-in were deleted while they were busy.
      description: The Event BusyPodRemoved names them. If ScaleInTimedOut came before it, their jobs outlast their busy-timeout.
      runbook_url: docs/troubleshooting.md#a-decrease-took-a-busy-pod
  - alert: ScalebridgeCertificateExpiring
    expr: min(scalebridge_serving_certificate_expiration_timestamp_seconds) - time() < 14 * 86400
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The serving certificate expires in less than 14 days.
      description: Replace a supplied certificate. If the server keeps its own, its log says why it cannot renew it.
