//! The rule about the annotation that turns refusals into warnings.

use crate::model::metadata::ALLOW_ANNOTATION;
use crate::rules::engine::prelude::*;

rules!(
    /// A misspelt id in the annotation allows nothing.
    #[warn(Operator, Managed, Crunchy, Configuration)]
    #[reads(Metadata)]
    #[remedy("use an id that pgwarden rules lists")]
    #[examples(example(
        "metadata.annotations[pgwarden.dev/allow]",
        "metadata: {annotations: {pgwarden.dev/allow: volume-shrinks}}",
        "metadata: {annotations: {pgwarden.dev/allow: 'volume-shrink, version-downgrade'}}",
    ))]
    fn allowed_rule_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let (node, rule_ids) = (subject.annotation(ALLOW_ANNOTATION), report.rule_ids());
        for id in node
            .text()
            .unwrap_or_default()
            .split(',')
            .map(str::trim)
            .filter(|id| !id.is_empty() && !rule_ids.contains(id))
        {
            let suggestion = report.suggest(id, rule_ids.iter().copied());
            report
                .at(node, format!("there is no rule {}", Quoted(id)))
                .or_suggest(suggestion);
        }
    }
);
