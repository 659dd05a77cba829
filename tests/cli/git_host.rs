//! Git repositories on the origin, which the sandbox's git reaches under the names of two git hosts.

use std::fmt::Write;

use testkit::Output;

use crate::modules::call;
use crate::scene::Scene;

/// Where the default store keeps every git module.
pub(crate) const GIT_REPOSITORY: &str = "mirror/tofumirror/git";

impl Scene {
    /// The origin has these providers, and the sandbox has no configuration yet.
    pub(crate) fn with_git_hosts(releases: &[(&str, &str)]) -> Self {
        let scene = Self::with(&[]);
        for (source, version) in releases {
            scene.origin.add(&testkit::Release::new(source, version));
        }
        let mut config = String::from("[user]\nname = Publisher\nemail = publisher@example.com\n");
        writeln!(config, "[url \"{}\"]", scene.origin.url("/git/")).unwrap();
        for host in ["github.com", "git.example.com"] {
            for prefix in [format!("https://{host}/"), format!("ssh://git@{host}/"), format!("git@{host}:")] {
                writeln!(config, "insteadOf = {prefix}").unwrap();
            }
        }
        scene.sandbox.write("~/.gitconfig", config);
        scene
    }

    /// Runs a script in the repository `acme/NAME`, which it creates if necessary, and returns what it printed.
    #[track_caller]
    pub(crate) fn in_repository(&self, name: &str, script: &str) -> String {
        let folder = self.origin.repositories().join(format!("acme/{name}.git"));
        let start = format!("mkdir -p '{0}'; cd '{0}'; test -d .git || git init -q -b main", folder.display());
        self.sandbox.sh(&format!("{start}\n{script}")).success().stdout.trim().to_owned()
    }

    /// Commits these files to `acme/NAME`, tags the commit unless `tag` is empty, and returns its ID.
    #[track_caller]
    pub(crate) fn commit(&self, name: &str, tag: &str, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            let path = self.origin.repositories().join(format!("acme/{name}.git/{path}"));
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, content)).unwrap();
        }
        let tag = if tag.is_empty() { String::new() } else { format!("git tag -a -m Release '{tag}'") };
        self.in_repository(
            name,
            &format!("git add -A; git commit -q --allow-empty -m Change\n{tag}\ngit rev-parse HEAD"),
        )
    }

    /// Makes `FOLDER/main.tf` call each of these sources.
    pub(crate) fn calls(&self, folder: &str, sources: &[&str]) {
        let blocks = sources.iter().enumerate().map(|(number, source)| call(&format!("m{number}"), source, ""));
        self.sandbox.write(&format!("{folder}/main.tf"), blocks.collect::<String>());
    }
}

/// `version commit` of each git module in a report, sorted.
pub(crate) fn commits(run: &Output) -> Vec<String> {
    let items = run.column("kind").into_iter().zip(run.column("version").into_iter().zip(run.column("commit")));
    let mut found: Vec<_> =
        items.filter(|(kind, _)| kind == "git").map(|(_, (version, commit))| format!("{version} {commit}")).collect();
    found.sort();
    found
}
