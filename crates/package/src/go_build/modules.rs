//! The list of modules in a Go program, in the format that `go version -m` prints.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoModule {
    pub path: String,
    /// `None` if it was built from a folder.
    pub version: Option<String>,
}

/// The main module, and the others. A module that was replaced is listed as what replaced it.
pub(super) fn parse(text: &str) -> (Option<GoModule>, Vec<GoModule>) {
    let (mut main, mut others) = (None, Vec::<GoModule>::new());
    for line in text.lines() {
        let mut columns = line.split('\t');
        let (Some(kind), Some(path)) = (columns.next(), columns.next().filter(|path| !path.is_empty())) else {
            continue;
        };
        let version = columns.next().filter(|version| !matches!(*version, "" | "(devel)")).map(str::to_owned);
        let module = GoModule { path: path.to_owned(), version };
        match (kind, others.last_mut()) {
            ("mod", _) => main = Some(module),
            ("dep", _) => others.push(module),
            // A folder on the publisher's machine is no module path, and its content has no known version.
            ("=>", Some(last)) if module.version.is_none() => last.version = None,
            ("=>", Some(last)) => *last = module,
            _ => {}
        }
    }
    (main, others)
}
