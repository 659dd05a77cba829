//! The process's environment variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// A value rather than `cfg`, so that the rules of each system can be tested on any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    /// And any other Unix.
    Linux,
    MacOs,
    Windows,
}

impl Default for System {
    fn default() -> Self {
        match std::env::consts::OS {
            "macos" => Self::MacOs,
            "windows" => Self::Windows,
            _ => Self::Linux,
        }
    }
}

/// A snapshot that the binary passes in. An empty variable counts as unset, except to Terragrunt.
#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<String, OsString>,
    pub(crate) system: System,
}

impl FromIterator<(OsString, OsString)> for Environment {
    fn from_iter<I: IntoIterator<Item = (OsString, OsString)>>(variables: I) -> Self {
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        Self { variables: variables.collect(), system: System::default() }
    }
}

impl Environment {
    #[cfg(test)]
    pub(crate) fn of(system: System, variables: &[(&str, &Path)]) -> Self {
        Self { system, ..variables.iter().map(|(name, value)| (name.into(), value.into())).collect() }
    }

    /// Windows ignores the case of names, and itself writes `Path`.
    fn get(&self, name: &str) -> Option<&OsString> {
        if self.system == System::Windows {
            self.variables.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
        } else {
            self.variables.get(name)
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.text_or_empty(name).filter(|value| !value.is_empty())
    }

    pub fn text_or_empty(&self, name: &str) -> Option<&str> {
        self.get(name)?.to_str()
    }

    /// The variables whose values are valid text.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.keys().filter_map(|name| Some((name.as_str(), self.text_or_empty(name)?)))
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.path("HOME").or_else(|| self.path("USERPROFILE"))
    }

    /// What to start for a program's name.
    ///
    /// On Windows, `Command` tries only `.exe`. A shell also tries `PATHEXT`, and gcloud's helper is a `.cmd` file.
    pub fn program(&self, name: &OsStr) -> PathBuf {
        let found = if self.system == System::Windows { self.programs(name).next() } else { None };
        found.unwrap_or_else(|| name.into())
    }

    /// Every file that a shell could start for a program's name, in its order.
    pub fn programs(&self, name: &OsStr) -> impl Iterator<Item = PathBuf> + use<> {
        let mut folders: Vec<_> = self.path("PATH").iter().flat_map(std::env::split_paths).collect();
        let mut names = vec![name.to_owned()];
        if self.system == System::Windows {
            folders.retain(|folder| folder.is_absolute());
            let endings = self.text("PATHEXT").unwrap_or(".exe;.bat;.cmd").to_ascii_lowercase();
            // The other kinds, such as `.js`, need an interpreter.
            let endings = endings.split(';').filter(|ending| [".com", ".exe", ".bat", ".cmd"].contains(ending));
            names = endings.map(|ending| [name, ending.as_ref()].join(OsStr::new(""))).collect();
        }
        if Path::new(name).components().count() > 1 {
            folders = vec![".".into()];
        }
        // An empty entry is the current folder.
        let in_folder =
            move |folder: PathBuf| names.iter().map(|name| Path::new(".").join(&folder).join(name)).collect::<Vec<_>>();
        folders.into_iter().flat_map(in_folder).filter(|file| file.is_file())
    }

    /// The folders that tofu searches for providers if its configuration has no `provider_installation` block.
    pub fn plugin_folders(&self) -> Vec<PathBuf> {
        let system: Vec<_> = match self.system {
            System::Linux => {
                let own = self.path("XDG_DATA_HOME").or_else(|| Some(self.home()?.join(".local/share")));
                let shared = self.text("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share").split(':');
                own.into_iter().chain(shared.map(PathBuf::from)).map(|folder| folder.join("terraform")).collect()
            }
            System::MacOs => {
                let tops = self.home().into_iter().chain(["/".into()]);
                tops.map(|top| top.join("Library/Application Support/io.terraform")).collect()
            }
            System::Windows => {
                self.path("APPDATA").map(|folder| folder.join("HashiCorp/Terraform")).into_iter().collect()
            }
        };
        let own = [Some("terraform.d".into()), self.terraform_folder(), self.tofu_folder("XDG_DATA_HOME")];
        own.into_iter().flatten().chain(system).map(|folder| folder.join("plugins")).collect()
    }

    /// The folder of `credentials.tfrc.json` and of plugins, unless the XDG folders are used instead.
    pub(crate) fn terraform_folder(&self) -> Option<PathBuf> {
        if self.system == System::Windows {
            Some(self.path("APPDATA")?.join("terraform.d"))
        } else {
            Some(self.home()?.join(".terraform.d"))
        }
    }

    /// tofu's own folder below the one that an XDG variable names. It has none on Windows.
    pub(crate) fn tofu_folder(&self, variable: &str) -> Option<PathBuf> {
        self.path(variable).filter(|_| self.system != System::Windows).map(|folder| folder.join("opentofu"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_windows_ignores_the_case_of_a_name() {
        let read = |system| Environment::of(system, &[("Stage", "a".as_ref())]).path("STAGE");
        assert_eq!([System::Linux, System::MacOs, System::Windows].map(read), [None, None, Some("a".into())]);
    }

    #[test]
    fn windows_finds_a_program_as_its_shell_does() {
        let top = tempfile::tempdir().unwrap();
        let [first, second] = ["first", "second"].map(|name| top.path().join(name));
        for (folder, names) in [(&first, ["a", "a.cmd", "b.js"]), (&second, ["a.exe", "b.cmd", "b.exe"])] {
            std::fs::create_dir(folder).unwrap();
            for name in names {
                std::fs::write(folder.join(name), "").unwrap();
            }
        }
        let path = std::env::join_paths([&first, &second]).unwrap();
        let variables = [("Path", path.as_ref()), ("PATHEXT", ".JS;.EXE;.CMD".as_ref())];
        let windows = Environment::of(System::Windows, &variables);
        assert_eq!(windows.program("a".as_ref()), first.join("a.cmd"));
        assert_eq!(windows.program("b".as_ref()), second.join("b.exe"));
        assert_eq!(windows.program(second.join("a").as_ref()), second.join("a.exe"));
        assert_eq!(windows.program("b.cmd".as_ref()), Path::new("b.cmd"));
        assert_eq!(Environment::of(System::Linux, &[("PATH", &first)]).program("a".as_ref()), Path::new("a"));
    }

    #[test]
    fn each_system_has_its_own_plugin_folders() {
        let variables = [("HOME", "/h"), ("APPDATA", "/a"), ("XDG_DATA_HOME", "/x"), ("XDG_DATA_DIRS", "/s")];
        let apple = ["/h", ""].map(|top| format!("{top}/Library/Application Support/io.terraform"));
        for (system, expected) in [
            (System::Linux, &["/h/.terraform.d", "/x/opentofu", "/x/terraform", "/s/terraform"][..]),
            (System::MacOs, &["/h/.terraform.d", "/x/opentofu", &apple[0], &apple[1]]),
            (System::Windows, &["/a/terraform.d", "/a/HashiCorp/Terraform"]),
        ] {
            let found = Environment::of(system, &variables.map(|(name, path)| (name, path.as_ref()))).plugin_folders();
            let expected: Vec<_> = expected.iter().map(|folder| Path::new(folder).join("plugins")).collect();
            assert_eq!(found[1..], expected, "{system:?}");
        }
    }
}
