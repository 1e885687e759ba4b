//! Rules about names that are too long for the pooler or the backup job.

use crate::model::names;
use crate::render::Field;
use crate::render::zalando::Role;
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::names::name_field;

rules!(
    /// The pooler is named NAME-pooler-repl, and from release 2.0 it has a volume whose name is two
    /// characters longer still.
    #[deny(Operator)]
    #[remedy("turn the replica pooler off, or use a name of at most 49 characters")]
    #[examples(example(
        "spec.enableReplicaConnectionPooler",
        "metadata: {name: a-name-of-fifty-two-characters-is-just-short-enough2}, \
         enableReplicaConnectionPooler: true",
        "metadata: {name: a-name-of-forty-nine-characters-suits-the-poolers}, \
         enableReplicaConnectionPooler: true",
    ))]
    fn name_too_long_for_replica_pooler<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(pods) = subject.render().pooler(Role::Replica) else {
            return;
        };
        let is_too_long = |name: Field<'_, '_>| name.text().is_some_and(|it| it.len() > 63);
        let is_label_too_long = names::replica_pooler_service(subject.name).len() > 63;
        let mut own_volumes = pods
            .volumes()
            .map(|it| it.get("name"))
            .filter(|it| it.written().is_none());
        if is_label_too_long || own_volumes.any(is_too_long) {
            let length = subject.name.len();
            let cause =
                format!("with a name of {length} characters the replica pooler cannot be made");
            report
                .at(subject.spec.get("enableReplicaConnectionPooler"), cause)
                .only_warn_if(
                    !is_label_too_long && subject.settings.installation.release.is_none(),
                );
        }
    }

    /// The name of the backup CronJob is cut to 52 characters. Two clusters whose names begin alike
    /// share one job, and only one is backed up.
    #[warn(Operator)]
    #[remedy("make sure that no other cluster in the namespace begins with them")]
    #[examples(example(
        "metadata.name",
        "metadata: {name: a-name-of-thirty-eight-characters-long}, enableLogicalBackup: true",
        "metadata: {name: a-name-of-thirty-seven-characters-ok1}, enableLogicalBackup: true",
    ))]
    fn name_backup_job_truncated<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let cluster = &subject.render().cluster;
        let room = cluster.backup_name_room();
        if cluster.has_backup() && subject.name.len() > room {
            let cause =
                format!("the backup CronJob is named after only the first {room} characters");
            report.at(name_field(subject), cause);
        }
    }
);
