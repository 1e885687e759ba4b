//! The rule about the cluster from which a new one is restored.

use crate::render::crunchy::repos;
use crate::rules::engine::prelude::*;

/// For the examples.
const BILLING: &str = "{kind: PostgresCluster, metadata: {name: billing}, \
    spec: {postgresVersion: 17, backups: {pgbackrest: {repos: [{name: repo1}]}}}}";

rules!(
    /// The operator waits for ever for a source or a repo that does not exist, and pgBackRest
    /// restores only the same major version. A source in another namespace is not looked at.
    #[warn(Crunchy)]
    #[on(Create)]
    #[remedy("name a cluster in this namespace and one of its repos, or use dataSource.pgbackrest")]
    #[examples(
        example(
            "spec.dataSource.postgresCluster.clusterName",
            "dataSource: {postgresCluster: {clusterName: biling, repoName: repo1}}",
            "dataSource: {postgresCluster: {clusterName: biling, clusterNamespace: other, \
             repoName: repo1}}",
        )
        .among(BILLING)
        .crunchy(),
        example(
            "spec.dataSource.postgresCluster.repoName",
            "dataSource: {postgresCluster: {clusterName: billing, repoName: repo2}}",
            "dataSource: {postgresCluster: {clusterName: billing, repoName: repo1}}",
        )
        .among(BILLING)
        .crunchy(),
        example(
            "spec.postgresVersion",
            "dataSource: {postgresCluster: {clusterName: billing, repoName: repo1}}, \
             postgresVersion: 18",
            "dataSource: {postgresCluster: {clusterName: billing, repoName: repo1}}",
        )
        .among(BILLING)
        .crunchy(),
    )]
    fn pgo_data_source_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let section = subject.spec.at(&["dataSource", "postgresCluster"]);
        let is_near = section
            .get("clusterNamespace")
            .non_empty()
            .is_none_or(|it| it == subject.namespace);
        let Some(name) = section
            .get("clusterName")
            .non_empty()
            .filter(|it| is_near && *it != subject.name)
        else {
            return;
        };
        let source = match subject.neighbour(neighbour::Kind::PostgresCluster, name) {
            Fact::Present(source) => source,
            Fact::Absent => {
                let cause = format!(
                    "there is no PostgresCluster {} in this namespace",
                    Quoted(name)
                );
                report.at(section.get("clusterName"), cause);
                return;
            }
            Fact::Unknown => return,
        };
        let repo = section.get("repoName");
        let read = |other: &Subject<'_>| {
            (
                repos(other.spec).any(|it| it.get("name").same_as(repo)),
                other.major(),
            )
        };
        match subject.read_other(source, read) {
            Some((false, _)) => {
                let repo_name = Quoted(repo.text().unwrap_or_default());
                let cause = format!("the cluster {} has no repo {repo_name}", Quoted(name));
                report.at(repo, cause);
            }
            Some((_, Some(major))) if subject.major() != Some(major) => {
                let cause = format!("the source {} has PostgreSQL {major}", Quoted(name));
                report
                    .at(subject.spec.get("postgresVersion"), cause)
                    .remedy("restore with that version, and upgrade afterwards");
            }
            _ => {}
        }
    }
);
