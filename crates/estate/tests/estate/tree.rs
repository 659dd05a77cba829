//! A temporary folder of configurations, and short descriptions of what is read from it.

use std::path::PathBuf;
use std::sync::Arc;

use ignore::gitignore::GitignoreBuilder;
use model::Program;
use tempfile::TempDir;
use tofumirror_estate::{Estate, Exclusions, Options, Programs, Root, Scope, providers};

pub(crate) const LOCK: &str = ".terraform.lock.hcl";

pub(crate) struct Tree {
    folder: TempDir,
    pub(crate) options: Options,
}

impl Tree {
    pub(crate) fn of(files: &[(&str, &str)]) -> Self {
        let options = Options {
            programs: Programs::Each(vec![Program::Tofu]),
            excluded: Exclusions::default(),
            direct: Vec::new(),
            variables: Arc::new(|_| None),
            assignments: Vec::new(),
        };
        let tree = Self { folder: TempDir::new().unwrap(), options };
        for (name, text) in files {
            let path = tree.path(name);
            fs_err::create_dir_all(path.parent().unwrap()).unwrap();
            fs_err::write(path, text).unwrap();
        }
        tree
    }

    pub(crate) fn excluding(mut self, patterns: &[impl AsRef<str>]) -> Self {
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            builder.add_line(None, pattern.as_ref()).unwrap();
        }
        self.options.excluded.in_settings = builder.build().unwrap();
        self
    }

    pub(crate) fn with_environment(mut self, variables: &[(&str, &str)]) -> Self {
        let variables: Vec<_> = variables.iter().map(|(name, it)| ((*name).to_owned(), (*it).to_owned())).collect();
        self.options.variables = Arc::new(move |name| Some(variables.iter().find(|it| it.0 == name)?.1.clone()));
        self
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self) -> Estate {
        self.read_at("", Scope::Tree)
    }

    pub(crate) fn read_at(&self, name: &str, scope: Scope) -> Estate {
        tofumirror_estate::read(&[self.path(name).components().collect()], scope, &self.options).unwrap()
    }

    /// The only root module, which must be readable.
    #[track_caller]
    pub(crate) fn root(&self) -> Root {
        let mut estate = self.read();
        assert_eq!(self.errors(&estate), [""; 0]);
        assert_eq!(estate.roots.len(), 1, "{:?}", self.names(&estate.roots));
        estate.roots.remove(0)
    }

    /// The text without the path of the temporary folder.
    pub(crate) fn shown(&self, text: &impl ToString) -> String {
        let top = self.folder.path().display().to_string();
        text.to_string().replace(&format!("{top}/"), "").replace(&top, ".")
    }

    pub(crate) fn names(&self, roots: &[Root]) -> Vec<String> {
        let mut names: Vec<_> = roots.iter().map(|root| self.shown(&root.name())).collect();
        names.sort();
        names
    }

    pub(crate) fn errors(&self, estate: &Estate) -> Vec<String> {
        estate.unreadable.iter().map(|root| self.shown(root.error.as_ref().unwrap())).collect()
    }
}

/// The type of each of the root's providers.
pub(crate) fn types(root: &Root) -> Vec<String> {
    providers(root).unwrap().iter().map(|provider| provider.address.type_name().to_owned()).collect()
}

pub(crate) fn call(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n}}\n")
}

pub(crate) fn requiring(entries: &str) -> String {
    format!("terraform {{\n  required_providers {{\n{entries}\n  }}\n}}\n")
}

pub(crate) fn unit_of(source: &str) -> String {
    format!("terraform {{\n  source = \"{source}\"\n}}\n")
}

pub(crate) fn locking(addresses: &[&str]) -> String {
    let entry = |address| format!("provider \"{address}\" {{\n  version = \"1.0.0\"\n  hashes = [\"h1:a\"]\n}}\n");
    addresses.iter().map(entry).collect::<Vec<_>>().concat()
}
