//! The functions that only Terragrunt has, and those of tofu that depend on where its file is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{InputError, Place, excerpt};

use super::{Scope, Unread, folder_of};
use crate::evaluate::{Names, Outcome, Partial, Value, files, functions};
use crate::module::VariablesFile;
use crate::terragrunt::UNIT_FILES;
use crate::terragrunt::paths::{self, clean};

impl Scope {
    /// `None` if it is none of these functions.
    pub(super) fn function(&self, name: &str, arguments: &[Value], place: &Place) -> Option<Outcome> {
        // A path that one of tofu's functions is given is relative to the file that has the call.
        let open = |path: &str| self.machine().file(&self.run.folder, &clean(&folder_of(&self.path).join(path)));
        if let Some(outcome) = files::call(self, (self.machine().texts(), open), name, arguments, place) {
            return Some(outcome);
        }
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
            ("read_tfvars_file", [path], _) => self.variables_as_json(path, place),
            ("sensitive" | "nonsensitive" | "mark_as_read", _, [value]) => Ok(value.clone()),
            _ if name.starts_with("get_terraform_commands_that_need_") => {
                Ok(commands_that_need(name.rsplit('_').next()?)?.split(' ').map(Value::from).collect())
            }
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

    fn variables_as_json(&self, path: &str, place: &Place) -> Outcome {
        let file = self.machine().file(&self.run.folder, &self.resolve(path));
        let (name, text) = (file.shown_as.clone(), file.into_text(place)?);
        let json = self.machine().texts().derive("read_tfvars_file", &text, || {
            let invalid = |error: InputError| Unread::Invalid(error).into_partial();
            let file = VariablesFile::parse(&name, text.as_bytes()).map_err(invalid)?;
            let values = file.names().filter_map(|name| Some((name.clone(), file.value(name, self.budget())?)));
            functions::call("jsonencode", &[values.collect()], place, self.budget())
        });
        json.map(Arc::unwrap_or_clone)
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
        self.use_environment(place)?;
        let value = self.machine().variable(name).or(default.map(str::to_owned));
        value.map(Value::from).ok_or_else(|| Partial::unset_variable(place, &shown))
    }
}

fn commands_that_need(flag: &str) -> Option<&'static str> {
    Some(match flag {
        "vars" => "apply console destroy import plan push refresh",
        "input" => "apply import init plan refresh",
        "locking" => "apply destroy import plan refresh taint untaint",
        "parallelism" => "apply plan destroy",
        _ => return None,
    })
}
