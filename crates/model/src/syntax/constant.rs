//! The values of literals in native syntax: quoted strings, heredocs, numbers, booleans and `null`.

#[derive(Clone, PartialEq)]
pub enum Constant {
    Null,
    Bool(bool),
    Number(String),
    String(String),
}

/// What `${name}` in a string does.
#[derive(Clone, Copy, PartialEq)]
pub enum Variables {
    Rejected,
    /// It stays in the text.
    Kept,
}

impl Constant {
    /// `text` is one valid expression. `None` if that is anything but a literal, with or without parentheses.
    pub(super) fn of_literal(mut text: &str, variables: Variables) -> Option<Self> {
        while let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            text = inner.trim();
        }
        Some(match text {
            "null" => Self::Null,
            "true" => Self::Bool(true),
            "false" => Self::Bool(false),
            _ if text.starts_with('"') => Self::String(quoted(text, variables)?),
            _ if text.starts_with("<<") => Self::String(heredoc(text)?),
            _ => Self::Number(number(text)?),
        })
    }

    /// HCL's conversion to a string, which fails only for `null`.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(value) => Some(value.to_string()),
            Self::Number(text) | Self::String(text) => Some(text),
        }
    }
}

/// The shortest way to write it, so that `3.0` is an integer.
fn number(text: &str) -> Option<String> {
    if let Ok(integer) = text.parse::<i128>() {
        return Some(integer.to_string());
    }
    text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number.to_string())
}

fn quoted(text: &str, variables: Variables) -> Option<String> {
    let mut rest = text.strip_prefix('"')?.strip_suffix('"')?;
    let mut value = String::with_capacity(rest.len());
    while let Some(special) = rest.find(['"', '\\', '$', '%']) {
        value.push_str(&rest[..special]);
        rest = &rest[special..];
        rest = match (rest.strip_prefix('\\'), rest.strip_prefix("${")) {
            // This quote ends a string, so more follows the literal.
            _ if rest.starts_with('"') => return None,
            (Some(escaped), _) => escape(escaped, &mut value)?,
            (_, Some(inside)) if variables == Variables::Kept => variable(inside, &mut value)?,
            _ => template_character(rest, &mut value)?,
        };
    }
    Some(value + rest)
}

/// Reads what follows a backslash into `value`, and returns the rest.
fn escape<'a>(text: &'a str, value: &mut String) -> Option<&'a str> {
    let code = |count: usize| {
        let digits = text.get(1..=count).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, count))
    };
    let (character, digits) = match text.chars().next()? {
        'n' => ('\n', 0),
        'r' => ('\r', 0),
        't' => ('\t', 0),
        same @ ('"' | '\\') => (same, 0),
        'u' => code(4)?,
        'U' => code(8)?,
        _ => return None,
    };
    value.push(character);
    Some(&text[1 + digits..])
}

/// Reads what follows `${` into `value`, and returns the rest. `None` unless it is only a name.
fn variable<'a>(text: &'a str, value: &mut String) -> Option<&'a str> {
    let (name, rest) = text.split_once('}')?;
    let name = name.trim();
    value.extend(["${", name, "}"]);
    name.chars().all(|next| next.is_alphanumeric() || matches!(next, '_' | '-' | '.')).then_some(rest)
}

/// Reads a `$` or a `%` into `value`, and returns the rest. `None` if it starts an interpolation or a directive.
fn template_character<'a>(text: &'a str, value: &mut String) -> Option<&'a str> {
    if text.starts_with("$${") || text.starts_with("%%{") {
        value.push_str(&text[1..3]);
        return Some(&text[3..]);
    }
    value.push_str(&text[..1]);
    Some(&text[1..]).filter(|rest| !rest.starts_with('{'))
}

fn heredoc(text: &str) -> Option<String> {
    let (opening, rest) = text.split_once('\n')?;
    let marker = opening.trim_start_matches(['<', '-']);
    let mut lines: Vec<_> = rest.split('\n').collect();
    if lines.iter().position(|line| line.trim() == marker)? + 1 < lines.len() {
        return None;
    }
    lines.pop();
    let widths = lines.iter().filter(|line| !line.is_empty()).map(|line| indentation(line));
    let shared = widths.min().filter(|_| opening.starts_with("<<-")).unwrap_or(0);
    let body: String = lines.iter().flat_map(|line| line.chars().skip(shared).chain(['\n'])).collect();

    let mut rest = body.as_str();
    let mut value = String::with_capacity(rest.len());
    while let Some(special) = rest.find(['$', '%']) {
        value.push_str(&rest[..special]);
        rest = template_character(&rest[special..], &mut value)?;
    }
    Some(value + rest)
}

fn indentation(line: &str) -> usize {
    line.chars().take_while(|next| next.is_whitespace()).count()
}
