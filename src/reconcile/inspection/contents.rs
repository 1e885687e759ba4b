//! Compares what the catalog holds with what the manifest declares.

use postgres_protocol::escape::escape_identifier;

use crate::database::catalog::{Catalog, Question};
use crate::model::users::FLAGS;
use crate::render::contents::{Database, Role};
use crate::text::{Quoted, listed, printable};

/// A message lists no more than this many.
const MOST: usize = 5;
/// Patroni's own value, in MB, where PostgreSQL has none.
const PATRONIS_DEFAULT: (&str, &str) = ("wal_keep_size", "128");

fn joined(mut sentences: Vec<String>) -> Option<String> {
    if sentences.len() > MOST {
        let more = sentences.split_off(MOST).len();
        sentences.push(format!("and {more} more"));
    }
    (!sentences.is_empty()).then(|| sentences.join("; "))
}

fn spelt((flag, is_on): (&str, bool)) -> String {
    format!("{}{}", if is_on { "" } else { "NO" }, flag.to_uppercase())
}

/// A role, the flags that it is given, and those that it has.
type Flagged<'a> = (
    &'a Role,
    &'a [(&'static str, bool)],
    [(&'static str, bool); FLAGS.len()],
);

pub struct Comparison<'a> {
    pub question: &'a Question,
    pub catalog: &'a Catalog,
}

impl Comparison<'_> {
    fn flagged_roles(&self) -> impl Iterator<Item = Flagged<'_>> {
        let roles = self.question.contents.roles.iter().zip(&self.catalog.roles);
        roles.filter_map(|(role, found)| {
            let found = found.as_ref().filter(|it| !it.is_person)?;
            let has = std::array::from_fn(|index| (FLAGS[index], found.flags[index]));
            Some((role, role.flags.as_deref()?, has))
        })
    }

    /// What is declared, and missing or different.
    pub fn gaps(&self) -> Option<String> {
        let (contents, catalog) = (&self.question.contents, self.catalog);
        let missing =
            |kind: &str, name: &str| format!("the {kind} {} does not exist", Quoted(name));
        let mut gaps = Vec::new();
        let roles = contents.roles.iter().zip(&catalog.roles);
        gaps.extend(
            roles
                .filter(|it| it.1.is_none())
                .map(|(role, _)| missing("role", &role.name)),
        );
        for (role, given, has) in self.flagged_roles().filter(|it| !it.0.is_rotated) {
            let lacking = given.iter().filter(|flag| !has.contains(flag));
            let flags = listed(lacking.map(|flag| spelt(*flag)));
            gaps.extend(flags.map(|it| format!("the role {} lacks {it}", Quoted(&role.name))));
        }
        for (database, found) in contents.databases.iter().zip(&catalog.databases) {
            let (name, owner) = (
                &database.name,
                database.owner.as_deref().unwrap_or_default(),
            );
            gaps.extend(match found {
                None => Some(missing("database", name)),
                Some(false) => Some(format!(
                    "the database {} is not owned by {}",
                    Quoted(name),
                    Quoted(owner)
                )),
                Some(true) => None,
            });
        }
        for (database, interior) in contents.databases.iter().zip(&catalog.interiors) {
            let Some(interior) = interior else { continue };
            let within = |gap: String| format!("{gap} in the database {}", Quoted(&database.name));
            let schemas = database.schemas.iter().zip(&interior.schemas);
            gaps.extend(
                schemas
                    .filter(|it| it.1.is_none())
                    .map(|(name, _)| within(missing("schema", name))),
            );
            for ((name, schema), found) in database.extensions.iter().zip(&interior.extensions) {
                let gap = match found {
                    None => missing("extension", name),
                    Some(false) => format!(
                        "the extension {} is not in the schema {}",
                        Quoted(name),
                        Quoted(schema)
                    ),
                    Some(true) => continue,
                };
                gaps.push(within(gap));
            }
        }
        let slots = contents.slots.iter().zip(&catalog.slots);
        gaps.extend(
            slots
                .filter(|it| it.1.is_none())
                .map(|(name, _)| missing("replication slot", name)),
        );
        let settings = contents.parameters.iter().zip(&catalog.settings);
        let differing = settings.filter(|((name, value), found)| {
            found.as_ref().is_some_and(|it| !it.equals(name, value))
        });
        gaps.extend(
            listed(differing.map(|((name, _), _)| printable(name, 63))).map(|names| {
                format!(
                    "another value of {names} is in force than spec.postgresql.parameters has; if \
                 ALTER SYSTEM has set it, ALTER SYSTEM RESET takes that back"
                )
            }),
        );
        joined(gaps)
    }

    pub fn hidden_parameters(&self) -> impl Iterator<Item = &String> {
        let settings = (self.question.contents.parameters.iter()).zip(&self.catalog.settings);
        settings
            .filter(|it| it.1.is_none())
            .map(|((name, _), _)| name)
    }

    /// Those that have something to compare, and were not entered.
    pub fn closed_databases(&self) -> impl Iterator<Item = &Database> {
        let (all, catalog) = (self.question.contents.databases.iter(), self.catalog);
        let closed = all.enumerate().filter(move |(index, database)| {
            catalog.databases.get(*index).is_some_and(Option::is_some)
                && self.question.is_worth_entering(database)
                && catalog.interiors.get(*index).is_none_or(Option::is_none)
        });
        closed.map(|(_, database)| database)
    }

    /// What is declared, and could not be compared.
    pub fn unseen(&self) -> Option<String> {
        let hidden = self.hidden_parameters().map(|name| printable(name, 63));
        let closed =
            (self.closed_databases()).map(|it| format!("the database {}", Quoted(&it.name)));
        let rest = (self.question.contents.is_partial)
            .then(|| "the end of the manifest's long lists".to_owned());
        listed(hidden.chain(closed).chain(rest))
    }

    pub fn pooler_fault(&self) -> Option<String> {
        let (contents, catalog) = (&self.question.contents, self.catalog);
        let pooler = contents.pooler.as_ref()?;
        let (user, schema) = (Quoted(&pooler.user), printable(&pooler.schema, 63));
        if !catalog.can_pooler_log_in {
            return Some(format!("its role {user} does not exist, or cannot log in"));
        }
        let declared = contents.databases.iter().zip(&catalog.interiors);
        let declared =
            declared.filter_map(|(database, seen)| Some((&*database.name, seen.as_ref()?)));
        let mut all = [("postgres", &catalog.interior)]
            .into_iter()
            .chain(declared);
        let (database, _) = all.find(|(_, interior)| !interior.has_lookup)?;
        Some(format!(
            "the database {} has no function {schema}.user_lookup that {user} may call; the \
             operator makes it at its restart",
            Quoted(database)
        ))
    }

    /// Those of the `other_parameters` that are in force.
    pub fn staying_parameters(&self) -> impl Iterator<Item = &String> {
        let others = self.question.other_parameters.iter();
        others
            .zip(&self.catalog.other_settings)
            .filter_map(|(name, found)| {
                let found = found.as_ref()?;
                (found.is_configured && (&**name, &*found.value) != PATRONIS_DEFAULT)
                    .then_some(name)
            })
    }

    /// What the database has beyond the manifest, each with its cure.
    pub fn drift(&self) -> Option<String> {
        let of_role = |(role, given, has): Flagged<'_>| {
            let is_extra = |(flag, is_on): &(&str, bool)| {
                *is_on != (*flag == "inherit") && given.iter().all(|(other, _)| other != flag)
            };
            let extra = has.into_iter().filter(is_extra);
            let cure: Vec<String> = extra
                .clone()
                .map(|(flag, is_on)| spelt((flag, !is_on)))
                .collect();
            let name = escape_identifier(&printable(&role.name, 63));
            let flags = listed(extra.map(spelt))?;
            Some(format!(
                "the role {name} has {flags}, which the manifest does not give it, and ALTER ROLE \
                 {name} {} takes that away",
                cure.join(" ")
            ))
        };
        let mut drift: Vec<String> = self.flagged_roles().filter_map(of_role).collect();
        drift.extend(self.staying_parameters().map(|name| {
            let name = printable(name, 63);
            format!(
                "the parameter {name} is not in the manifest and stays in force, and patronictl \
                 edit-config --pg {name}=null removes it"
            )
        }));
        joined(drift)
    }
}
