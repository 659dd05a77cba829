//! The process's environment variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// A snapshot that the binary passes in. An empty variable counts as unset, except to Terragrunt.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, OsString>);

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(variables: I) -> Self {
        Self(variables.into_iter().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect())
    }
}

impl Environment {
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.text_or_empty(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn text_or_empty(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str()
    }

    /// The variables whose values are valid text.
    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.keys().filter_map(|name| Some((name.as_str(), self.text(name)?)))
    }

    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.path("HOME").or_else(|| self.path("USERPROFILE"))
    }

    /// The folders that tofu searches for providers if its configuration has no `provider_installation` block.
    pub(crate) fn plugin_folders(&self) -> Vec<PathBuf> {
        let data = self.path("XDG_DATA_HOME");
        let shared = self.text("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share").split(':').map(PathBuf::from);
        let xdg = data.clone().or_else(|| Some(self.home()?.join(".local/share"))).into_iter().chain(shared);
        let system: Vec<_> = if cfg!(windows) {
            self.path("APPDATA").map(|folder| folder.join("HashiCorp/Terraform")).into_iter().collect()
        } else if cfg!(target_os = "macos") {
            let tops = self.home().into_iter().chain(["/".into()]);
            tops.map(|top| top.join("Library/Application Support/io.terraform")).collect()
        } else {
            xdg.map(|folder| folder.join("terraform")).collect()
        };
        let own = [Some("terraform.d".into()), self.terraform_folder(), data.map(|folder| folder.join("opentofu"))];
        own.into_iter().flatten().chain(system).map(|folder| folder.join("plugins")).collect()
    }

    /// The folder of `credentials.tfrc.json` and of plugins, unless the XDG folders are used instead.
    pub(crate) fn terraform_folder(&self) -> Option<PathBuf> {
        if cfg!(windows) {
            Some(self.path("APPDATA")?.join("terraform.d"))
        } else {
            Some(self.home()?.join(".terraform.d"))
        }
    }
}
