//! The options of initdb, as `spec.patroni.initdb` names them.

/// The options that take a value, each with the first major version that has it.
pub const VALUE_OPTIONS: [(&str, u32); 21] = [
    ("auth", 0),
    ("auth-host", 0),
    ("auth-local", 0),
    ("encoding", 0),
    ("lc-collate", 0),
    ("lc-ctype", 0),
    ("lc-messages", 0),
    ("lc-monetary", 0),
    ("lc-numeric", 0),
    ("lc-time", 0),
    ("locale", 0),
    ("text-search-config", 0),
    ("username", 0),
    ("wal-segsize", 0),
    ("waldir", 0),
    ("icu-locale", 15),
    ("locale-provider", 15),
    ("icu-rules", 16),
    ("set", 16),
    ("builtin-locale", 17),
    ("sync-method", 17),
];
/// The only options that the operator passes without a value, and then only for "true".
pub const SWITCHES: [&str; 4] = ["data-checksums", "debug", "no-locale", "noclean"];
/// The encodings whose names hold no number that varies, in lower case and without punctuation.
pub const ENCODINGS: &str = "utf8 unicode sqlascii muleinternal euccn eucjp eucjis2004 euckr euctw \
    koi8 koi8r koi8u win alt abc tcvn tcvn5712 vscii";
