//! The functions that only Terragrunt has, and those of tofu that are evaluated only in its files.

use std::path::{Path, PathBuf};

use model::{Place, excerpt};

use super::{Scope, Unread, folder_of};
use crate::evaluate::{Argument, Evaluation, Names, Outcome, Partial, Value, from_json, functions};
use crate::terragrunt::UNIT_FILES;
use crate::terragrunt::paths::{self, clean};

impl Scope {
    /// `None` if it is none of these functions.
    pub(super) fn function(&self, name: &str, arguments: &[Value], place: &Place) -> Option<Outcome> {
        let texts: Vec<_> = arguments.iter().map_while(Value::text).collect();
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        let never = |what: &str| Err(Partial::unknown(place, format!("`{name}` {what}, which tofumirror never does")));
        Some(match (name, &texts[..], arguments) {
            ("run_cmd", ..) => never("runs a command"),
            ("sops_decrypt_file", ..) => never("decrypts a file"),
            _ if name.starts_with("get_aws_") => never("calls a cloud API"),
            ("get_env", [variable, default @ ..], _) => self.environment(variable, default.first().copied(), place),
            ("find_in_parent_folders", [file, fallback], _) => {
                Ok(self.find_in_parents(file, place).unwrap_or_else(|_| (*fallback).into()))
            }
            ("find_in_parent_folders", file, _) => self.find_in_parents(file.first().unwrap_or(&""), place),
            ("read_terragrunt_config", [path, ..], [_, default]) if !self.machine().exists(&self.resolve(path)) => {
                Ok(default.clone())
            }
            ("read_terragrunt_config", [path, ..], _) => self.read_config(&self.resolve(path), place),
            ("read_tfvars_file", [path], _) => self
                .read_config(&self.resolve(path), place)
                .and_then(|variables| functions::call("jsonencode", &[variables.opened()], place, self.budget())),
            ("templatefile", [path], [_, variables]) => self.template_file(path, variables, place),
            ("fileexists", [path], _) => Ok(Value::Bool(self.machine().read(&self.beside(path)).is_some())),
            ("file", [path], _) => self.read_text(&self.beside(path), place).map(Value::from),
            ("yamldecode", [text], _) => Ok(from_json(serde_saphyr::from_str(text).ok()?, place)),
            ("sensitive" | "nonsensitive" | "mark_as_read", _, [value]) => Ok(value.clone()),
            _ => self.path_function(name, &texts, place)?.map(Value::from),
        })
    }

    fn path_function(&self, name: &str, texts: &[&str], place: &Place) -> Option<Result<String, Partial>> {
        let included = || self.included_folder(texts.first().copied(), place);
        let repository = || self.repository_root(place);
        Some(match (name, texts) {
            ("abspath", [path]) if Path::new(path).is_absolute() => Ok(paths::text(&self.resolve(path))),
            ("get_terragrunt_dir", _) => Ok(paths::text(&self.folder)),
            ("get_original_terragrunt_dir", _) => Ok(paths::text(&self.run.folder)),
            ("get_parent_terragrunt_dir", _) => included().map(|parent| paths::text(&parent)),
            ("path_relative_to_include", _) => included().map(|parent| paths::relative(&parent, &self.folder)),
            ("path_relative_from_include", _) => included().map(|parent| paths::relative(&self.folder, &parent)),
            ("get_repo_root", _) => repository().map(paths::text),
            ("get_path_to_repo_root", _) => repository().map(|root| paths::relative(&self.folder, root)),
            ("get_path_from_repo_root", _) => repository().map(|root| paths::relative(root, &self.folder)),
            _ => return None,
        })
    }

    /// A path that one of tofu's functions is given, which is relative to the file that has the call.
    fn beside(&self, path: &str) -> PathBuf {
        clean(&folder_of(&self.path).join(path))
    }

    fn read_text(&self, path: &Path, place: &Place) -> Result<String, Partial> {
        let bytes = self.machine().read(path).ok_or_else(|| self.no_file(path, place))?;
        let bytes = bytes.map_err(|reason| Partial::unknown(place, reason))?;
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    fn find_in_parents(&self, name: &str, place: &Place) -> Result<Value, Partial> {
        let candidate = |folder: &Path| match name {
            "" => self.unit_file(folder),
            _ => Some(clean(&folder.join(name.trim_start_matches('/')))).filter(|file| self.machine().exists(file)),
        };
        let name = if name.is_empty() { UNIT_FILES[1].to_owned() } else { excerpt(name) };
        let found = self.folder.ancestors().skip(1).find_map(candidate).map(|file| paths::text(&file).into());
        found.ok_or_else(|| Partial::error(place, format!("no parent folder has `{name}`")))
    }

    /// The folder of the included file that a path function refers to, or else this file's.
    fn included_folder(&self, label: Option<&str>, place: &Place) -> Result<PathBuf, Partial> {
        let includes = self.includes();
        let include = match &includes[..] {
            [] => return Ok(folder_of(&self.path)),
            [only] => Some(only),
            several => several.iter().find(|include| Some(&*include.label) == label),
        };
        let include = include.ok_or_else(|| Partial::error(place, "a path function must name one of the includes"))?;
        include.scope.clone().map(|scope| folder_of(&scope.path)).map_err(Unread::into_partial)
    }

    fn repository_root(&self, place: &Place) -> Result<&Path, Partial> {
        let root = self.folder.ancestors().find(|folder| self.machine().exists(&folder.join(".git")));
        root.ok_or_else(|| Partial::unknown(place, "the folder is not in a git repository"))
    }

    fn environment(&self, name: &str, default: Option<&str>, place: &Place) -> Result<Value, Partial> {
        let shown = excerpt(name);
        // Otherwise a configuration could put the registry's password into a source's URL.
        if name.to_ascii_uppercase().starts_with("TOFUMIRROR_") {
            return Err(Partial::unknown(place, format!("`{shown}` is one of tofumirror's own variables")));
        }
        let value = self.machine().variable(name).or(default.map(str::to_owned));
        value.map(Value::from).ok_or_else(|| Partial::unset_variable(place, &shown))
    }

    fn template_file(&self, path: &str, variables: &Value, place: &Place) -> Result<Value, Partial> {
        let path = self.beside(path);
        let text = self.read_text(&path, place)?;
        let own = Place { file: self.machine().shown(&path), line: 1 };
        let template =
            Argument::template(own, &text).ok_or_else(|| Partial::unknown(place, "its template is not valid"))?;
        Ok(Evaluation::run(self, &template, variables.object().into_iter().flat_map(Clone::clone).collect()))
    }
}
