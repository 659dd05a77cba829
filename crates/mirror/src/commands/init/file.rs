//! The text of a new settings file.

use std::fmt::Write;
use std::path::Path;

use model::{Platform, Program, StoreLocation, Template, quote};

/// With the default platforms, these cover CI runners and most laptops.
const LAPTOPS: [(&str, &str); 2] = [("darwin", "arm64"), ("windows", "amd64")];

pub(super) struct Contents {
    pub(super) to: StoreLocation,
    /// `None` if the default fits.
    pub(super) modules_to: Option<Template>,
    pub(super) programs: Option<Vec<Program>>,
    /// The `exclude` patterns for the root modules that cannot be read.
    pub(super) unreadable: Vec<String>,
}

impl Contents {
    pub(super) fn store(&self) -> String {
        match &self.to {
            StoreLocation::Path(path) if !path.starts_with("..") && !path.starts_with(".") => {
                Path::new(".").join(path).display().to_string()
            }
            other => other.short(),
        }
    }

    pub(super) fn text(&self) -> String {
        let mut text = String::from("# The settings of tofumirror for this folder and all below it.\n");
        let mut add = |comment: &str, line: String| write!(text, "\n# {comment}\n{line}\n").ok();
        // A template has nothing that needs escaping, and its variables must stay as they are.
        let to = if matches!(self.to, StoreLocation::Registry(_)) {
            format!("\"{}\"", self.store())
        } else {
            quote(&self.store())
        };
        add(
            "The mirror. `tofumirror publish` writes to it, and `lock`, `check` and `exec` read it.",
            format!("to = {to}"),
        );
        if let Some(template) = &self.modules_to {
            add(
                "Where registry modules go. The default names are too deep for this registry.",
                format!("modules_to = \"{template}\""),
            );
        }
        let mut platforms = Platform::defaults();
        platforms.extend(LAPTOPS.into_iter().filter_map(|(os, arch)| Platform::new(os, arch).ok()));
        add(
            "The machines that run `init`. Each adds a package to every provider version. An Intel Mac is darwin_amd64.",
            format!("platforms = {}", list(platforms.iter().map(ToString::to_string))),
        );
        match self.programs.as_deref() {
            Some([only]) => add("The program of every root module.", format!("for = \"{only}\"")),
            Some(_) => add("Every root module is mirrored for tofu and for Terraform.", "for = \"both\"".to_owned()),
            None => add(
                "A root module is for tofu, unless its lock file or a file such as .terraform-version says Terraform.",
                "# for = \"terraform\"".to_owned(),
            ),
        };
        if !self.unreadable.is_empty() {
            // `prune` would not keep what an excluded root module needs, so that is for the user to decide.
            let line = format!("# exclude = {}", list(self.unreadable.iter().cloned()));
            add("These folders cannot be read. Fix them, or skip them if they are no longer used.", line);
        }
        text
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.map(|item| quote(&item)).collect::<Vec<_>>().join(", "))
}
