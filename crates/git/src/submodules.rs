//! The submodules of a commit. `.gitmodules` is read without git, because a mirror's consumers and checks need none.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use model::GitSource;

use crate::error::Error;
use crate::location::Location;

/// No real module comes near this, and a repository that is its own submodule would otherwise never finish.
pub const MAX_SUBMODULES: usize = 100;

/// The sections of a `.gitmodules` file, by name.
pub struct Gitmodules(BTreeMap<String, Section>);

#[derive(Default)]
struct Section {
    path: Option<String>,
    url: Option<String>,
    /// `update = none`, with which `git submodule update` leaves it out.
    is_skipped: bool,
}

/// One that `git submodule update` fetches.
pub struct Submodule {
    pub path: String,
    pub(crate) commit: String,
    /// As it was written.
    pub(crate) url: Option<String>,
}

impl Gitmodules {
    /// Lines that git would reject are ignored.
    pub fn parse(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (mut rest, mut name) = (text.chars().peekable(), None);
        let mut sections: BTreeMap<String, Section> = BTreeMap::new();
        while let Some(first) = rest.find(|character| !character.is_whitespace()) {
            if first == '[' {
                name = submodule_name(&read_until(&mut rest, ']'));
                continue;
            } else if "#;".contains(first) {
                rest.find(|character| *character == '\n');
                continue;
            }
            let line = format!("{first}{}", read_until(&mut rest, '\n'));
            let (Some(name), Some((key, value))) = (&name, line.split_once('=')) else { continue };
            let (section, value) = (sections.entry(name.clone()).or_default(), value.trim().to_owned());
            match key.trim().to_ascii_lowercase().as_str() {
                "path" => section.path = Some(value),
                "url" => section.url = Some(value),
                "update" => section.is_skipped = value == "none",
                _ => {}
            }
        }
        Self(sections)
    }

    /// Applies the output of `git config --null --list`.
    ///
    /// The user's configuration can ask for a submodule that the repository leaves out, but cannot drop one.
    pub(crate) fn with_user_settings(mut self, list: &str) -> Self {
        for (key, value) in list.split('\0').filter_map(|setting| setting.split_once('\n')) {
            let Some((name, key)) = key.strip_prefix("submodule.").and_then(|key| key.rsplit_once('.')) else {
                continue;
            };
            match (self.0.get_mut(name), key) {
                (Some(section), "url") => section.url = Some(value.to_owned()),
                (Some(section), "update") => section.is_skipped &= value == "none",
                _ => {}
            }
        }
        self
    }

    /// `commits` has the commit of each submodule in the tree, by its path.
    pub fn submodules(&self, commits: &BTreeMap<String, String>) -> impl Iterator<Item = Submodule> {
        let by_path: BTreeMap<_, _> = self.0.values().filter_map(|it| Some((it.path.as_ref()?, it))).collect();
        commits.iter().filter_map(move |(path, commit)| match by_path.get(path) {
            Some(section) if section.is_skipped => None,
            section => Some(Submodule {
                path: path.clone(),
                commit: commit.clone(),
                url: section.and_then(|it| it.url.clone()),
            }),
        })
    }
}

impl Submodule {
    /// Its commit as a source, if its repository was fetched from `parent`.
    pub fn source(&self, parent: &Location) -> Result<GitSource, Error> {
        let url = self.location(parent)?.url;
        let source =
            GitSource::new(url, self.commit.clone(), String::new()).map_err(|reason| self.not_allowed(reason))?;
        Ok(source.spelled(self.url.as_deref().unwrap_or_default()))
    }

    pub fn location(&self, parent: &Location) -> Result<Location, Error> {
        let url = self.url.as_ref().ok_or_else(|| Error::UndeclaredSubmodule(self.path.clone()))?;
        parent.join(url).map_err(|reason| self.not_allowed(reason))
    }

    fn not_allowed(&self, reason: &'static str) -> Error {
        Error::Submodule { path: self.path.clone(), reason }
    }
}

fn submodule_name(header: &str) -> Option<String> {
    let (kind, name) = header.split_once([' ', '\t', '.'])?;
    kind.eq_ignore_ascii_case("submodule").then(|| name.trim().to_owned())
}

/// Reads up to `end` or the end of the line, without quotes, escapes and comments.
fn read_until(rest: &mut Peekable<Chars<'_>>, end: char) -> String {
    let (mut text, mut is_quoted) = (String::new(), false);
    while let Some(character) = rest.next().filter(|it| *it != '\n' && (is_quoted || *it != end)) {
        match character {
            '"' => is_quoted = !is_quoted,
            '#' | ';' if !is_quoted => while rest.next_if(|next| *next != '\n').is_some() {},
            '\\' => text.extend(match rest.next() {
                Some('n') => Some('\n'),
                Some('t') => Some('\t'),
                Some('\n') => None,
                other => other,
            }),
            _ => text.push(character),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The path and the URL of each submodule that is fetched, in a tree that has a commit at each of `paths`.
    fn fetched(gitmodules: &Gitmodules, paths: &[&str]) -> Vec<String> {
        let commits = paths.iter().map(|path| ((*path).to_owned(), "abcd".to_owned())).collect();
        gitmodules.submodules(&commits).map(|it| format!("{} {}", it.path, it.url.unwrap_or_default())).collect()
    }

    #[test]
    fn the_file_is_read_as_people_save_it() {
        let text = "\u{feff}# first\r\n[Submodule \"a ] b\"] PATH = \"x y\" ; note\r\n\turl = ../a\\\r\n.git\r\n\
                    [core]\r\nurl = other\r\n[submodule \"c\"]\r\npath=c\r\nupdate = none\r\n[submodule \"d\"]\r\nurl = d";
        assert_eq!(fetched(&Gitmodules::parse(text.as_bytes()), &["c", "d", "x y"]), ["d ", "x y ../a.git"]);
    }

    #[test]
    fn the_users_settings_can_move_or_add_a_submodule_but_not_drop_one() {
        let text =
            "[submodule \"a.b\"]\npath = on\nurl = ../on\n[submodule \"c\"]\npath = off\nurl = ../off\nupdate = none";
        for (settings, expected) in [
            ("", &["on ../on"][..]),
            ("submodule.a.b.url\nhttps://other.example/on\0", &["on https://other.example/on"]),
            ("submodule.c.update\ncheckout\0", &["off ../off", "on ../on"]),
            ("submodule.a.b.update\nnone\0submodule.active\nother\0submodule.a.b.path\nx\0", &["on ../on"]),
        ] {
            let gitmodules = Gitmodules::parse(text.as_bytes()).with_user_settings(settings);
            assert_eq!(fetched(&gitmodules, &["off", "on"]), expected, "{settings:?}");
        }
    }

    #[test]
    fn a_url_is_relative_to_its_repository_and_keeps_a_credential_on_its_host() {
        let parent = net::Url::parse("https://user:secret@git.example/acme/top.git").unwrap().into();
        let refused = r#"the submodule "sub" is not allowed: a git source must use HTTP(S) or SSH"#;
        for (url, expected) in [
            (Some("../inner.git"), "https://user:secret@git.example/acme/inner.git"),
            (Some("./inner"), "https://user:secret@git.example/acme/top.git/inner"),
            (Some("../../../..//other.example/a"), "https://user:secret@git.example//other.example/a"),
            (Some("git@other.example:a/b"), "ssh://git@other.example/a/b"),
            (Some("/srv/a"), refused),
            (Some("file:///srv/a"), refused),
            (Some("ext::true"), refused),
            (Some("git://git.example/a"), refused),
            (None, r#"the submodule "sub" has no URL in `.gitmodules`, so git cannot check it out"#),
        ] {
            let submodule =
                Submodule { path: "sub".to_owned(), commit: "abcd".to_owned(), url: url.map(str::to_owned) };
            let found = submodule.source(&parent).map_or_else(|error| error.to_string(), |it| it.url.to_string());
            assert_eq!(found, expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_quoted_submodule_is_read_back_whatever_precedes_it(
            before in r#"(\[|\]|submodule|"|\\|=|#|\n| |path|url){0,16}"#,
            path in r#"[a#;=é\[\]"\\]{1,6}"#,
        ) {
            let text = format!("{before}\n\n[submodule \"last\"]\npath = {path:?}\nurl = {path:?} # comment");
            prop_assert_eq!(fetched(&Gitmodules::parse(text.as_bytes()), &[&path]), [format!("{path} {path}")]);
        }
    }
}
