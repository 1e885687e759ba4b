//! What the two operators' own images hold. Each list is the union over their releases.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use foldhash::HashSet;

/// Both an extension and a library.
const CONTRIB: &str = "adminpack amcheck autoinc bloom btree_gin btree_gist chkpass citext cube \
                       dblink dict_int dict_xsyn earthdistance file_fdw fuzzystrmatch hstore \
                       insert_username isn lo ltree moddatetime old_snapshot pageinspect \
                       pg_buffercache pg_freespacemap pg_logicalinspect pg_prewarm \
                       pg_stat_statements pg_surgery pg_trgm pg_visibility pg_walinspect pgcrypto \
                       pgrowlocks pgstattuple plpgsql postgres_fdw refint seg sslinfo tablefunc \
                       tcn timetravel tsm_system_rows tsm_system_time unaccent uuid-ossp";
const CONTRIB_EXTENSIONS: &str = "intagg intarray xml2";
const CONTRIB_LIBRARIES: &str = "_int auth_delay auto_explain basebackup_to_shell basic_archive \
                                 dict_snowball libpqwalreceiver llvmjit passwordcheck \
                                 pg_overexplain pgoutput pgxml sepgsql test_decoding";

const SPILO: &str = "amcheck_next extra_window_functions first_last_agg hll hstore_pllua hypopg \
                     pg_auth_mon pg_cron pg_dirtyread pg_mon pg_repack pg_stat_kcache \
                     pg_textsearch pg_tm_aux pgaudit pgl_ddl_deploy pglogical pglogical_ticker \
                     pllua plpgsql_check plprofiler plproxy pltcl quantile roaringbitmap set_user \
                     timescaledb trimmed_aggregates vector";
const SPILO_EXTENSIONS: &str = "address_standardizer address_standardizer_data_us hstore_plluau \
                                hstore_plpython3u jsonb_plpython3u ltree_plpython3u pg_partman \
                                pg_permissions pg_profile pgfaceting pglogical_origin pgq \
                                pgq_node pldbgapi plluau plpython3u pltclu postgis postgis_raster \
                                postgis_sfcgal postgis_tiger_geocoder postgis_topology";
const SPILO_LIBRARIES: &str = "bg_mon ddl_deparse decoderbufs pg_partman_bgw pgextwlist \
                               pglogical_output pgq_lowlevel pgq_triggers plantuner plpython3 \
                               plugin_debugger wal2json";
const CRUNCHY_LIBRARIES: &str = "hypopg orafce pg_cron pg_partman_bgw pgaudit pgnodemx plperl \
                                 plpython3 pltcl set_user timescaledb vector wal2json";

/// Extensions that came later, each with the first release of Spilo that has it.
const NEW_IN_SPILO: [(&str, Release); 5] = [
    ("hll", (2, 1, 4)),
    ("pg_profile", (2, 1, 7)),
    ("vector", (3, 1, 1)),
    ("roaringbitmap", (4, 0, 3)),
    ("pgfaceting", (4, 0, 3)),
];

/// Names under which people know an extension or a library, and its own.
const KNOWN_AS: [(&str, &str); 6] = [
    ("pgvector", "vector"),
    ("pg_partman", "pg_partman_bgw"),
    ("postgis", "postgis-3"),
    ("pldebugger", "pldbgapi"),
    ("plpython", "plpython3u"),
    ("timescale", "timescaledb"),
];

/// Spilo's tag `4.0-p3` is (4, 0, 3).
type Release = (u32, u32, u32);

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Extension,
    Library,
}

/// An image that its name shows to be one of the operators' own.
#[derive(Clone, Copy, PartialEq)]
pub enum StockImage {
    Spilo(Option<Release>),
    Crunchy,
}

/// The parts of a reference such as `ghcr.io/zalando/spilo-17:4.0-p3`.
pub struct Reference<'a> {
    pub folder: &'a str,
    pub name: &'a str,
    pub tag: &'a str,
    /// With one, the tag means nothing.
    pub has_digest: bool,
}

impl<'a> Reference<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (rest, digest) = text.split_once('@').unwrap_or((text, ""));
        let (folder, last) = rest.rsplit_once('/').unwrap_or(("", rest));
        let (name, tag) = last.split_once(':').unwrap_or((last, ""));
        Self {
            folder,
            name,
            tag,
            has_digest: !digest.is_empty(),
        }
    }

    /// The major versions that it holds by its name, wherever it is kept.
    pub fn majors(&self) -> Option<RangeInclusive<u32>> {
        if let Some(rest) = self.name.strip_prefix("spilo-") {
            let newest: u32 = rest
                .trim_start_matches("cdp-")
                .trim_start_matches("arm64-")
                .parse()
                .ok()?;
            let older = if newest >= 17 { 4 } else { 5 };
            return Some(newest.saturating_sub(older)..=newest);
        }
        let (system, rest) = self.tag.split_once('-')?;
        let is_postgres = ["crunchy-postgres", "crunchy-postgres-gis"]
            .contains(&self.name.trim_end_matches("-ha"));
        let major = rest.split(['.', '-']).next()?.parse().ok()?;
        (is_postgres && (system.starts_with("ubi") || system.starts_with("centos")))
            .then_some(major..=major)
    }

    pub fn is_crunchys(&self) -> bool {
        [
            "registry.developers.crunchydata.com/crunchydata",
            "registry.crunchydata.com/crunchydata",
        ]
        .contains(&self.folder)
    }

    pub fn stock(&self) -> Option<StockImage> {
        let release = || {
            let (version, patch) = self.tag.split_once("-p")?;
            let (major, minor) = version.split_once('.')?;
            Some((
                major.parse().ok()?,
                minor.parse().ok()?,
                patch.parse().ok()?,
            ))
        };
        match self.folder {
            "ghcr.io/zalando" | "registry.opensource.zalan.do/acid"
                if self.name.starts_with("spilo-") =>
            {
                Some(StockImage::Spilo(release().filter(|_| !self.has_digest)))
            }
            _ => (self.is_crunchys() && self.name.starts_with("crunchy-postgres"))
                .then_some(StockImage::Crunchy),
        }
    }
}

impl StockImage {
    pub fn names(self, content: Content) -> impl Iterator<Item = &'static str> + Clone {
        let lists: &[&str] = match (self, content) {
            (Self::Spilo(_), Content::Extension) => {
                &[SPILO, SPILO_EXTENSIONS, CONTRIB, CONTRIB_EXTENSIONS]
            }
            (Self::Spilo(_), Content::Library) => {
                &[SPILO_LIBRARIES, SPILO, CONTRIB, CONTRIB_LIBRARIES]
            }
            // No manifest of Crunchy's names an extension.
            (Self::Crunchy, _) => &[CRUNCHY_LIBRARIES, CONTRIB, CONTRIB_LIBRARIES],
        };
        lists.iter().flat_map(|list| list.split(' '))
    }

    /// The release of Spilo that first has `name`, if this one is older.
    pub fn is_too_old_for(self, name: &str) -> Option<String> {
        let (_, since) = NEW_IN_SPILO.iter().find(|(it, _)| *it == name)?;
        let (major, minor, patch) = since;
        matches!(self, Self::Spilo(Some(release)) if release < *since)
            .then(|| format!("{major}.{minor}-p{patch}"))
    }

    pub fn has(self, content: Content, name: &str) -> bool {
        // Some files have their version in their name, as postgis-3 has.
        let is_versioned = || {
            name.rsplit_once('-')
                .is_some_and(|(_, end)| end.starts_with(|c: char| c.is_ascii_digit()))
        };
        // One set for each operator's image and each kind of content.
        static SETS: [[OnceLock<HashSet<&str>>; 2]; 2] =
            [const { [const { OnceLock::new() }; 2] }; 2];
        let names = SETS[usize::from(self == Self::Crunchy)][content as usize]
            .get_or_init(|| self.names(content).collect());
        (names.contains(name) || is_versioned()) && self.is_too_old_for(name).is_none()
    }

    /// The real name of what is commonly called `name`.
    pub fn known_as(self, content: Content, name: &str) -> Option<&'static str> {
        let real = KNOWN_AS
            .iter()
            .find(|(common, _)| *common == name)
            .map(|(_, real)| *real);
        real.filter(|real| self.has(content, real))
    }

    pub fn has_locale(self, name: &str) -> bool {
        let (language, charset) = name.split_once('.').unwrap_or((name, ""));
        let is_utf8 = charset
            .bytes()
            .filter(|byte| *byte != b'-')
            .map(|byte| byte.to_ascii_lowercase())
            .eq(*b"utf8");
        matches!(name, "C" | "POSIX")
            || (is_utf8 && matches!(language, "C" | "en_US"))
            || (self == Self::Crunchy && language.starts_with("en_"))
    }
}
