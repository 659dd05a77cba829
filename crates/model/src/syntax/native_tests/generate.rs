//! Generates valid HCL whose strings and comments are full of text that looks like structure.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

type Text = BoxedStrategy<String>;

/// Joins literal text and generated text.
macro_rules! sequence {
    ($($part:expr),+ $(,)?) => { vec![$(Part::text($part)),+].prop_map(|parts| parts.concat()).boxed() };
}

trait Part {
    fn text(self) -> Text;
}

impl Part for &'static str {
    fn text(self) -> Text {
        Just(self.to_owned()).boxed()
    }
}

impl Part for &Text {
    fn text(self) -> Text {
        self.clone()
    }
}

fn one_of(choices: &'static [&'static str]) -> Text {
    select(choices).prop_map(str::to_owned).boxed()
}

fn repeated(part: Text, at_most: usize) -> Text {
    vec(part, 0..=at_most).prop_map(|parts| parts.concat()).boxed()
}

fn optional(part: Text) -> Text {
    option::of(part).prop_map(Option::unwrap_or_default).boxed()
}

fn identifier() -> Text {
    one_of(&["a", "b_1", "_c", "d-e", "größe", "名前", "format", "in_use", "iffy", "e1", "EOT"])
}

/// What may separate two tokens on one line.
fn space() -> Text {
    one_of(&["", "", " ", " ", " ", "\t", " /* } \" # */ ", " /**/ ", " /* a {\n*/ "])
}

fn line_end() -> Text {
    one_of(&["\n", "\n", " \n\n", " # } \" /* ${\n", " // { é <<EOT\n", "#\n", "\n/* a = 1\n} */\n"])
}

/// What may separate two tokens inside brackets.
fn gap() -> Text {
    prop_oneof![3 => space(), 1 => line_end()].boxed()
}

fn string_content() -> Text {
    one_of(&[
        "a",
        " ",
        "é😀",
        "{",
        "}",
        "(",
        "#",
        "//",
        "/*",
        "<<EOT",
        "$ ",
        "% ",
        "$${",
        "%%{",
        "\\\"",
        "\\\\",
        "\\n",
        "\\u00e9",
        "\\U0001F600",
    ])
}

fn plain_string() -> Text {
    sequence!["\"", &repeated(string_content(), 4), "\""]
}

fn template(content: &Text, expression: &Text) -> Text {
    let (strip, gap) = (one_of(&["", "", "~"]), gap());
    let directive = |inside: Text| sequence!["%{", &strip, &gap, &inside, &gap, &strip, "}"];
    let interpolation = sequence!["${", &strip, &gap, expression, &gap, &strip, "}"];
    let text = repeated(prop_oneof![3 => content.clone(), 1 => interpolation].boxed(), 3);
    let otherwise = optional(sequence![&directive("else".text()), &text]);
    let condition = sequence![&directive(sequence!["if ", expression]), &text, &otherwise, &directive("endif".text())];
    let repetition = sequence![&directive(for_header(expression)), &text, &directive("endfor".text())];
    repeated(prop_oneof![4 => text, 1 => condition, 1 => repetition].boxed(), 2)
}

/// Without the line end that must follow it.
fn heredoc(expression: &Text) -> Text {
    let content =
        one_of(&["a", " ", "é", "\"", "\\d", "}", "b {", "# ", "/*", "$ ", "$${", "%%{", "x EOT", "EOT2", "\n"]);
    // `hcl::edit` reads past the end of a heredoc that has no lines, so `tests/model/syntax.rs` covers that case.
    let lines = sequence![&template(&content, expression), "\n"];
    sequence![&one_of(&["<<EOT\n", "<<-EOT\n"]), &lines, &one_of(&["EOT", "  EOT", "\tEOT"])]
}

fn for_header(expression: &Text) -> Text {
    sequence!["for ", &gap(), &one_of(&["v", "k, v", "k,v"]), " in ", &gap(), expression]
}

/// Comma-separated, with or without a final comma.
fn items(expression: &Text) -> Text {
    let item = prop_oneof![5 => expression.clone(), 1 => sequence![&heredoc(expression), "\n"]].boxed();
    let item = sequence![&gap(), &item, &gap()];
    sequence![&repeated(sequence![&item, ","], 2), &optional(item), &gap()]
}

fn object(expression: &Text) -> Text {
    let key = prop_oneof![identifier(), plain_string(), sequence!["(var.", &identifier(), ")"]].boxed();
    let member = sequence![&space(), &one_of(&["=", ":"]), &space(), expression, &space()];
    let separator = prop_oneof![line_end(), sequence![",", &gap()]].boxed();
    let members = vec((key, member, separator), 0..=3);
    let members = (members, any::<bool>()).prop_map(|(members, ends_with_separator)| {
        let count = members.len();
        let member = |(index, (key, rest, separator)): (usize, (String, String, String))| {
            let separator = if index + 1 < count || ends_with_separator { separator.as_str() } else { "" };
            format!("{}{rest}{separator}", unique(&key, index))
        };
        members.into_iter().enumerate().map(member).collect::<String>()
    });
    sequence!["{", &gap(), &members.boxed(), "}"]
}

/// `hcl::edit` rejects a repeated attribute name or object key.
fn unique(name: &str, index: usize) -> String {
    let (start, closing) = name.split_at(name.len() - usize::from(name.ends_with(['"', ')'])));
    format!("{start}_{index}{closing}")
}

fn expression() -> Text {
    let literal = one_of(&["0", "12", "1.5", "1e3", "2.5E-2", "true", "null", "[]", "{}"]);
    let leaf = prop_oneof![literal, identifier(), plain_string()];
    let nested = leaf.prop_recursive(3, 12, 2, |inner| {
        let (space, gap) = (space(), gap());
        let parenthesised = sequence!["(", &gap, &inner, &gap, ")"];
        let call = sequence![&one_of(&["f(", "provider::a::b("]), &items(&inner), ")"];
        let step = prop_oneof![
            sequence![".", &identifier()],
            one_of(&[".0[1]", ".*.a[0]", "[*]", ".0.a"]),
            sequence!["[", &gap, &inner, &gap, "]"],
        ];
        let start = prop_oneof![identifier(), parenthesised.clone(), call].boxed();
        // tofu rejects `.0.0` and `.*.*`, so a bare `.0` or `.*` comes only last.
        let traversal = sequence![&start, &repeated(step.boxed(), 2), &one_of(&["", "", ".0", ".*"])];
        let operator = one_of(&["+", " -", "*", "/ ", "%", "==", "!=", "<", "<=", ">", ">=", "&&", "||"]);
        let condition = optional(sequence![" if ", &inner]);
        let for_start = sequence![&gap, &for_header(&inner), &gap, ":", &gap, &inner, &gap];
        prop_oneof![
            sequence!["[", &items(&inner), "]"],
            object(&inner),
            sequence!["\"", &template(&string_content(), &inner), "\""],
            sequence!["[", &for_start, &condition, &gap, "]"],
            sequence!["{", &for_start, "=>", &gap, &inner, &one_of(&["", " ..."]), &condition, &gap, "}"],
            sequence![&inner, &space, &operator, &space, &inner],
            sequence![&inner, &space, "?", &space, &inner, &space, ":", &space, &inner],
            sequence![&one_of(&["-", "!"]), &traversal],
            sequence![&identifier(), ".0-", &space, &inner],
            sequence!["f(", &inner, " ...", &gap, ")"],
            parenthesised,
            traversal,
        ]
    });
    nested.boxed()
}

fn body(block: &Text, expression: &Text) -> Text {
    let value = prop_oneof![
        4 => sequence![expression, &space(), &line_end()],
        1 => sequence![&heredoc(expression), "\n"],
    ];
    let attribute = sequence![&space(), "=", &space(), &value.boxed()];
    let entry = (space(), identifier(), prop_oneof![attribute, sequence![block, &space(), &line_end()]]);
    let entries = vec(entry, 0..=4).prop_map(|entries| {
        let entry = |(index, (indent, name, rest)): (usize, (String, String, String))| {
            format!("{indent}{}{rest}", unique(&name, index))
        };
        entries.into_iter().enumerate().map(entry).collect::<String>()
    });
    entries.boxed()
}

/// A block without its type.
fn block(expression: &Text) -> Text {
    let label = prop_oneof![sequence![" ", &identifier()], sequence![&space(), &plain_string()]].boxed();
    let header = sequence![&repeated(label, 3), &space(), "{"];
    let attribute = optional(sequence![&identifier(), &space(), "=", &space(), expression, &space()]);
    let one_line = sequence![&header, &space(), &attribute, "}"];
    let expression = expression.clone();
    let nested = one_line.prop_recursive(3, 8, 2, move |inner| {
        sequence![&header, &line_end(), &body(&inner, &expression), &space(), "}"]
    });
    nested.boxed()
}

pub(super) fn file() -> impl Strategy<Value = String> {
    let expression = expression();
    let text = sequence![&gap(), &body(&block(&expression), &expression), &one_of(&["", "end {}", "end = 1", "# end"])];
    (text, any::<bool>()).prop_map(|(text, is_windows)| if is_windows { text.replace('\n', "\r\n") } else { text })
}
