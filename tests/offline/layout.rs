//! The source follows the layout in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};
use walkdir::WalkDir;

use crate::support::in_repository;

/// The path of a module or an item from the crate's root, such as `["model", "spec"]`.
type ModulePath = Vec<String>;

fn rust_files(folder: &str) -> impl Iterator<Item = PathBuf> {
    let paths = WalkDir::new(in_repository(folder))
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "rs"))
}

/// The paths that one file names outside its tests, as they are written.
#[derive(Default)]
struct Paths(Vec<ModulePath>);

impl Paths {
    fn add_tree(&mut self, mut prefix: ModulePath, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_tree(prefix, &path.tree);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_tree(prefix.clone(), item);
                }
                return;
            }
            UseTree::Name(name) => prefix.push(name.ident.to_string()),
            UseTree::Rename(rename) => prefix.push(rename.ident.to_string()),
            UseTree::Glob(_) => {}
        }
        self.0.push(prefix);
    }
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.0.push(
                path.segments
                    .iter()
                    .map(|part| part.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }
}

/// For each module of the product, the modules that it imports from.
fn imports() -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let mut written = BTreeMap::new();
    for file in rust_files("src") {
        let relative = file
            .strip_prefix(in_repository("src"))
            .unwrap()
            .with_extension("");
        let parts = relative
            .iter()
            .map(|part| part.to_str().unwrap().to_owned());
        let module: ModulePath = parts.filter(|part| part != "mod").collect();
        let name = module.last().unwrap().as_str();
        if !["lib", "main", "tests", "testing", "fuzzing"].contains(&name) {
            let mut paths = Paths::default();
            paths.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
            written.insert(module, paths.0);
        }
    }
    let defining_module = |from: &ModulePath, path: &ModulePath| {
        let mut module = from.clone();
        for part in path {
            match part.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ => {
                    module.push(part.clone());
                    if !written.contains_key(&module) {
                        module.pop();
                        break;
                    }
                }
            }
        }
        (module != *from && !module.is_empty()).then_some(module)
    };
    let resolve = |(from, paths): (&ModulePath, &Vec<ModulePath>)| {
        let modules = paths.iter().filter_map(|path| defining_module(from, path));
        (from.clone(), modules.collect())
    };
    written.iter().map(resolve).collect()
}

/// The row of each top-level module in the table of docs/architecture.md.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| in `src/`"))
        .skip(2);
    let mut rows = BTreeMap::new();
    for (row, line) in table.take_while(|line| line.starts_with('|')).enumerate() {
        for name in line
            .split('|')
            .nth(1)
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2)
        {
            rows.insert(
                name.trim_end_matches('/')
                    .trim_end_matches(".rs")
                    .to_owned(),
                row,
            );
        }
    }
    rows
}

#[test]
fn imports_point_up_the_table_in_the_docs() {
    let (rows, imports) = (rows(), imports());
    let top_level: BTreeSet<&String> = imports.keys().map(|module| &module[0]).collect();
    assert_eq!(top_level, rows.keys().collect());
    let mut downward = Vec::new();
    for (from, modules) in &imports {
        for to in modules.iter().filter(|to| rows[&to[0]] > rows[&from[0]]) {
            downward.push(format!("{} imports {}", from.join("::"), to.join("::")));
        }
    }
    assert_eq!(downward, [""; 0]);
}

#[test]
fn the_files_and_folders_of_a_folder_import_each_other_in_no_circle() {
    // An import counts in the deepest folder that holds both of its ends.
    let mut edges = BTreeSet::new();
    for (from, modules) in imports() {
        for to in modules {
            let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let entry = |module: &ModulePath| match module.get(..=depth) {
                Some(entry) => entry.join("/"),
                None => module.join("/") + "/mod.rs",
            };
            edges.insert((entry(&from), entry(&to)));
        }
    }
    assert!(edges.contains(&("cli".into(), "reconcile".into())));
    // An edge that nothing leads to, or that leads to nothing further, is on no circle.
    loop {
        let (sources, targets): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| targets.contains(from) && sources.contains(to));
        if edges.len() == before {
            break;
        }
    }
    assert_eq!(edges, BTreeSet::new());
}

/// rustfmt leaves a whole expression as it is, without a word, if one line of it cannot fit.
#[test]
fn no_line_is_too_long_for_rustfmt() {
    let mut too_long = Vec::new();
    for file in ["src", "tests", "benches"].into_iter().flat_map(rust_files) {
        for (line, number) in fs::read_to_string(&file).unwrap().lines().zip(1..) {
            if line.chars().count() > 100 {
                too_long.push(format!("{}:{number}", file.display()));
            }
        }
    }
    assert_eq!(too_long, [""; 0]);
}

#[test]
fn each_module_opens_with_what_it_is_for() {
    let files = ["src", "tests", "benches"].into_iter().flat_map(rust_files);
    let silent = files.filter(|file| !fs::read_to_string(file).unwrap().starts_with("//! "));
    assert_eq!(silent.collect::<Vec<_>>(), [] as [PathBuf; 0]);
}
