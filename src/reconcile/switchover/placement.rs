//! What `pgwarden switchover` writes into a manifest, and what it puts back afterwards.

use serde_json::{Value, json};

use super::request::Request;
use crate::model::cluster::Cluster;
use crate::model::spec::SwitchoverType;

/// One request by the command, and the manifest as it was before.
pub struct Placement {
    pub before: Cluster,
    pub trigger: String,
    pub kind: SwitchoverType,
    pub target: Option<String>,
}

fn section_of(cluster: &Cluster) -> &Value {
    &cluster.stored_spec["patroni"]["switchover"]
}

fn is_failover(section: &Value) -> bool {
    section["type"] == SwitchoverType::Failover.as_ref()
}

/// The merge patch that gives the cluster that was `read` this section. Each field is named, since
/// a merge patch keeps what it does not name.
fn patch(read: &Cluster, section: &Value) -> Value {
    let keys = ["enabled", "type", "targetInstance", "trigger"];
    let fields = keys.map(|key| (key, section[key].clone()));
    json!({
        "metadata": {"resourceVersion": read.resource_version},
        "spec": {"patroni": {"switchover": section.is_object().then(|| Value::from_iter(fields))}},
    })
}

impl Placement {
    /// Enabling switchover wakes an annotation that has not run. The trigger comes in the same
    /// write, so the two are one switchover.
    pub fn request(&self) -> Value {
        let section = json!({
            "enabled": true,
            "type": self.kind.as_ref(),
            "targetInstance": self.target,
            "trigger": self.trigger,
        });
        patch(&self.before, &section)
    }

    fn stands_in(&self, current: &Cluster) -> bool {
        Request::of(current)
            .triggers()
            .any(|trigger| trigger == self.trigger)
    }

    /// Whether the trigger stands, and no one has set another beside it.
    pub fn is_alone_in(&self, current: &Cluster) -> bool {
        let ours = [Some(&*self.trigger), self.before.annotated_trigger()];
        let is_known = |trigger| ours.contains(&Some(trigger));
        self.stands_in(current) && Request::of(current).triggers().all(is_known)
    }

    /// The patch that takes the request back, if there is anything to take back. If the section
    /// stayed, a Failover would serve the next trigger too. If a trigger that is not handled
    /// stayed, it would be retried until it moved the primary when no one expects it.
    pub fn withdrawal(&self, current: &Cluster) -> Option<Value> {
        let (before, now) = (&self.before, section_of(current));
        let is_our_failover = is_failover(now)
            && self.kind == SwitchoverType::Failover
            && now["targetInstance"] == json!(self.target);
        if !self.stands_in(current) && !is_our_failover {
            return None;
        }
        // A Failover that was pending before was another request's, and is superseded.
        let is_superseded = Request::of(before).is_pending(&before.status_fields)
            && is_failover(section_of(before));
        let mut section = match is_superseded {
            true => Value::Null,
            false => section_of(before).clone(),
        };
        let has_handled = |trigger: &str| {
            let patroni = current.status_fields.patroni.as_ref();
            patroni.is_some_and(|patroni| patroni.has_handled(trigger))
        };
        let is_handled = has_handled(&self.trigger);
        if let Some(theirs) = current.spec_trigger().filter(|set| *set != self.trigger) {
            json_patch::merge(&mut section, &json!({"trigger": theirs}));
        } else if is_handled
            && section["enabled"] == true
            && before
                .spec_trigger()
                .is_some_and(|earlier| !has_handled(earlier))
        {
            // The reconciler had not begun the trigger that ours replaced. It would now move the
            // primary a second time.
            section["trigger"] = Value::Null;
        }
        Some(patch(current, &section))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::status_fields::StatusFields;
    use crate::testing::{change_spec, example_cluster};

    #[test]
    fn a_trigger_that_was_replaced_comes_back_unless_it_would_run_after_ours() {
        for (enabled, ours_has_run, expected) in [
            (true, false, json!("theirs")),
            (false, true, json!("theirs")),
            (true, true, Value::Null),
        ] {
            let section =
                format!("patroni: {{switchover: {{enabled: {enabled}, trigger: theirs}}}}");
            let placement = Placement {
                before: example_cluster(&section),
                trigger: "ours".into(),
                kind: SwitchoverType::Switchover,
                target: None,
            };
            let mut current = placement.before.clone();
            change_spec(&mut current, &placement.request()["spec"]);
            let handled = ours_has_run.then_some("ours");
            current.status_fields =
                StatusFields::read(&json!({"patroni": {"switchover": handled}}));
            let patch = placement.withdrawal(&current).unwrap();
            assert_eq!(patch["spec"]["patroni"]["switchover"]["trigger"], expected);
        }
    }
}
