apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: "${DIR}/kubelet-ca.crt"}
tlsCertFile: ${DIR}/kubelet.crt
tlsPrivateKeyFile: ${DIR}/kubelet.key
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 4096
# See dns.go.
clusterDNS: ["${ADDRESS}"]
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/volume-plugins
# The disk and the memory are the whole machine's, and no image could be pulled again.
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
