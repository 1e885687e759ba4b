// The webhook that most teams would write: pgwarden's three first rules and its conversion, on controller-runtime.
// Usage: controller-runtime PORT CERT_DIR
package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	converter "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

type Status struct {
	PostgresClusterStatus string             `json:"PostgresClusterStatus,omitempty"`
	ObservedGeneration    int64              `json:"observedGeneration,omitempty"`
	Conditions            []metav1.Condition `json:"conditions,omitempty"`
}

// V1 keeps its spec as text, which is quicker than the generated types that most would use.
type V1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec"`
	Status            Status          `json:"status"`
}

type V2 V1

func (in *V1) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec, out.Status.Conditions = slices.Clone(in.Spec), slices.Clone(in.Status.Conditions)
	return &out
}

func (in *V2) DeepCopyObject() runtime.Object { return (*V2)((*V1)(in).DeepCopyObject().(*V1)) }

func (*V1) Hub() {}

func (in *V2) ConvertTo(hub conversion.Hub) error {
	out := hub.(*V1)
	out.ObjectMeta, out.Spec, out.Status = in.ObjectMeta, in.Spec, Status{PostgresClusterStatus: in.Status.PostgresClusterStatus}
	return nil
}

func (out *V2) ConvertFrom(hub conversion.Hub) error {
	in := hub.(*V1)
	out.ObjectMeta, out.Spec, out.Status = in.ObjectMeta, in.Spec, in.Status
	word := in.Status.PostgresClusterStatus
	truths := []bool{word == "Running", strings.HasSuffix(word, "ing") && word != "Running", strings.HasSuffix(word, "Failed"), word == "Running"}
	out.Status.ObservedGeneration = in.Generation
	for index, kind := range []string{"Ready", "Reconciling", "Stalled", "ReconciliationSuccessful"} {
		condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: word, LastTransitionTime: in.CreationTimestamp}
		if truths[index] {
			condition.Status = metav1.ConditionTrue
		}
		out.Status.Conditions = append(out.Status.Conditions, condition)
	}
	return nil
}

type manifest struct {
	Spec struct {
		NumberOfInstances int
		Service           struct {
			Type     string
			NodePort *int
		}
		Patroni struct {
			Switchover struct {
				Enabled              bool
				Type, TargetInstance string
			}
		}
	}
}

func validate(_ context.Context, request admission.Request) admission.Response {
	var object manifest
	if err := json.Unmarshal(request.Object.Raw, &object); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	var faults []string
	switchover, service := object.Spec.Patroni.Switchover, object.Spec.Service
	if switchover.Enabled && switchover.Type == "Failover" && strings.TrimSpace(switchover.TargetInstance) == "" {
		faults = append(faults, "spec.patroni.switchover.targetInstance: a Failover needs a target instance [failover-needs-target]")
	}
	if switchover.Enabled && object.Spec.NumberOfInstances < 2 {
		faults = append(faults, "spec.numberOfInstances: a switchover needs two instances [switchover-needs-two-instances]")
	}
	if service.NodePort != nil && (service.Type == "" || service.Type == "ClusterIP") {
		faults = append(faults, "spec.service.nodePort: it cannot be set with type ClusterIP [node-port-with-cluster-ip]")
	}
	if len(faults) > 0 {
		return admission.Denied(strings.Join(faults, "\n"))
	}
	return admission.Allowed("")
}

func main() {
	logf.SetLogger(logr.Discard())
	port, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "acid.zalan.do", Version: "v1", Kind: "postgresql"}, &V1{})
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "acid.zalan.do", Version: "v2beta1", Kind: "postgresql"}, &V2{})
	server := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: os.Args[2]})
	server.Register("/validate", &webhook.Admission{Handler: admission.HandlerFunc(validate)})
	server.Register("/convert", converter.NewWebhookHandler(scheme, converter.NewRegistry()))
	log.Fatal(server.Start(context.Background()))
}
