# The kinds that the server may read as parameters of admission policies.
# The value `policyParameters` adds to this list and overrides it.
configmaps: Read
"*.constraints.gatekeeper.sh": Read
controlconfigurations.kubescape.io: Read
"*.policies.kubewarden.io": Read
"*.policies.kyverno.io": Read
# Not all of kyverno.io: an UpdateRequest can hold a copy of a Secret.
clusterpolicies.kyverno.io: Read
globalcontextentries.kyverno.io: Read
policies.kyverno.io: Read
policyexceptions.kyverno.io: Read
"*.vap-library.com": Read
