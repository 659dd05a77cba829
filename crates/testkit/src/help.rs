//! Reads the flags of a command from its `--help`. Only the parts that clap generates are used, not the prose.

/// One flag, as the help shows it.
#[derive(Debug)]
pub struct Flag {
    /// The long name first, then the short name and any alias.
    pub names: Vec<String>,
    /// Such as `FILE`. `None` for a flag that takes no value.
    pub value_name: Option<String>,
    /// Empty unless the value must be one of a list.
    pub possible_values: Vec<String>,
    pub variable: Option<String>,
}

/// Every flag but `--help`.
pub fn flags_in_help(help: &str) -> Vec<Flag> {
    let mut entries: Vec<Vec<&str>> = Vec::new();
    for line in help.lines().take_while(|line| !line.starts_with("Examples")) {
        // A description that continues on the next line is indented further than any flag.
        if line.starts_with("  -") || line.starts_with("      --") {
            entries.push(Vec::new());
        }
        if let Some(words) = entries.last_mut() {
            words.extend(line.split_whitespace());
        }
    }
    entries.iter().map(|words| read_flag(words)).filter(|flag| flag.names[0] != "--help").collect()
}

fn read_flag(words: &[&str]) -> Flag {
    let short = words[0].strip_suffix(',');
    let words = &words[usize::from(short.is_some())..];
    let (long, value) = words[0].split_once("[=").unwrap_or((words[0], words.get(1).copied().unwrap_or_default()));
    let text = words.join(" ");
    let list = |label: &str| -> Vec<String> {
        let inside = text.split_once(&format!("[{label}: ")).and_then(|(_, rest)| rest.split([']', '=']).next());
        inside.into_iter().flat_map(|inside| inside.split(", ")).map(String::from).collect()
    };
    Flag {
        names: [long].into_iter().chain(short).map(String::from).chain(list("alias")).chain(list("aliases")).collect(),
        value_name: value.strip_prefix('<').and_then(|value| value.split('>').next()).map(String::from),
        possible_values: list("possible values"),
        variable: list("env").pop(),
    }
}
