//! Rules about the cluster's name and team, from which other names and labels are made.

use crate::rules::engine::prelude::*;
use crate::syntax::names::is_label_value;

const LONG_NAME: &str = "metadata: {name: a-name-of-fifty-three-characters-is-one-too-many-here}";

rules!(
    /// The cluster's Services are named after it, and the name of a Service cannot hold a dot.
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("use only lower-case letters, digits and hyphens, with no hyphen at either end")]
    #[examples(
        example(
            "metadata.name",
            "metadata: {name: shop.db}",
            "metadata: {name: shop-db}",
        ),
        example(
            "metadata.name",
            "metadata: {name: shop.db}",
            "metadata: {name: shop-db}",
        )
        .crunchy(),
    )]
    fn name_not_dns_label<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_odd = |c: char| !c.is_ascii_lowercase() && !c.is_ascii_digit() && c != '-';
        if subject.name.contains(is_odd)
            || subject.name.starts_with('-')
            || subject.name.ends_with('-')
        {
            let cause = format!("{} cannot be the name of a Service", Quoted(subject.name));
            report.at(name_field(subject), cause);
        }
    }

    /// Kubernetes 1.34 refuses a Service whose name starts with a digit, and the cluster is never
    /// created. Later releases relax this.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Create)]
    #[remedy("start it with a letter")]
    #[examples(example("metadata.name", "metadata: {name: 1shop}", "metadata: {name: shop1}",))]
    fn name_starts_with_digit<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.name.starts_with(|c: char| c.is_ascii_digit()) {
            report.at(
                name_field(subject),
                "a name that starts with a digit is refused for a Service by all but the newest \
                 releases of Kubernetes",
            );
        }
    }

    /// Each Pod gets a label of the name and a hash, which must fit in 63 characters. Otherwise the
    /// StatefulSet makes no Pod.
    #[deny(Operator, Managed)]
    #[remedy("shorten it to 52 characters")]
    #[examples(example(
        "metadata.name",
        LONG_NAME,
        "metadata: {name: a-name-of-fifty-two-characters-is-just-short-enough2}",
    ))]
    fn name_too_long<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.name.len() > 52 {
            let cause = format!(
                "the name has {} characters, so the StatefulSet could make no Pod",
                subject.name.len()
            );
            report.at(name_field(subject), cause);
        }
    }

    /// It becomes the label `team` on every object, and Kubernetes refuses the first of them.
    #[deny(Operator, Managed)]
    #[remedy(
        "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each \
              end"
    )]
    #[examples(example("spec.teamId", "teamId: Shop Team", "teamId: Shop_Team",))]
    fn team_id_not_label_value<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let team = subject.spec.get("teamId");
        if let Some(text) = team.text().filter(|text| !is_label_value(text)) {
            let cause = format!("{} cannot be the value of a label", Quoted(text));
            report.at(team, cause);
        }
    }
);

pub fn name_field<'a>(subject: &Subject<'a>) -> Node<'a> {
    subject.metadata.get("name")
}
