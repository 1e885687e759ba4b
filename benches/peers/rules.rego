# pgwarden's three first rules, as an admission webhook in OPA.
package system

spec := input.request.object.spec

deny contains "spec.patroni.switchover.targetInstance: a Failover needs a target instance [failover-needs-target]" if {
	spec.patroni.switchover.enabled
	spec.patroni.switchover.type == "Failover"
	trim_space(object.get(spec.patroni.switchover, "targetInstance", "")) == ""
}

deny contains "spec.numberOfInstances: a switchover needs two instances [switchover-needs-two-instances]" if {
	spec.patroni.switchover.enabled
	spec.numberOfInstances < 2
}

deny contains "spec.service.nodePort: it cannot be set with type ClusterIP [node-port-with-cluster-ip]" if {
	spec.service.nodePort
	object.get(spec.service, "type", "ClusterIP") == "ClusterIP"
}

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": count(deny) == 0, "status": {"message": concat("\n", deny)}},
}
