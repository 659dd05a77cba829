//! Compares the reader of native syntax with `hcl::edit` on generated files.

mod generate;

use hcl::edit::Span;
use hcl::edit::expr::{Expression, ObjectKey};
use hcl::edit::structure::{BlockLabel, Body, Structure};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Constant, Entry, Kind, SourceText, Syntax, Value};

/// A parser's result in a form that both parsers can produce.
#[derive(Debug, PartialEq)]
enum Node {
    Block {
        line: usize,
        name: String,
        labels: Vec<String>,
        body: Vec<Node>,
    },
    Attribute {
        line: usize,
        name: String,
        value: Box<Node>,
    },
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
    /// Any other expression, as it was written.
    Text(String),
}

fn our_body(entries: &[Entry<'_>]) -> Vec<Node> {
    let node = |entry: &Entry<'_>| {
        let (line, name) = (entry.place().line, entry.name.to_string());
        match &entry.value.kind {
            Kind::Block { labels, body } => Node::Block {
                line,
                name,
                labels: labels.iter().map(ToString::to_string).collect(),
                body: our_body(body),
            },
            _ => Node::Attribute { line, name, value: our_value(&entry.value).into() },
        }
    };
    entries.iter().map(node).collect()
}

fn our_value(value: &Value<'_>) -> Node {
    match &value.kind {
        Kind::List(values) => Node::List(values.iter().map(our_value).collect()),
        Kind::Object(entries) => {
            Node::Object(entries.iter().map(|entry| (entry.name.to_string(), our_value(&entry.value))).collect())
        }
        _ => Node::Text(value.text().to_owned()),
    }
}

fn their_body(body: &Body, text: &str) -> Vec<Node> {
    let node = |structure: &Structure| {
        let line = text[..structure.span().unwrap().start].matches('\n').count() + 1;
        match structure {
            Structure::Block(block) => Node::Block {
                line,
                name: block.ident.as_str().to_owned(),
                labels: block.labels.iter().map(BlockLabel::as_str).map(str::to_owned).collect(),
                body: their_body(&block.body, text),
            },
            Structure::Attribute(attribute) => Node::Attribute {
                line,
                name: attribute.key.as_str().to_owned(),
                value: their_value(&attribute.value, text).into(),
            },
        }
    };
    body.iter().map(node).collect()
}

fn their_value(expression: &Expression, text: &str) -> Node {
    match expression {
        Expression::Array(values) => Node::List(values.iter().map(|value| their_value(value, text)).collect()),
        Expression::Object(members) => Node::Object(
            members.iter().map(|(key, value)| (their_key(key, text), their_value(value.expr(), text))).collect(),
        ),
        _ => Node::Text(written(expression, text)),
    }
}

fn their_key(key: &ObjectKey, text: &str) -> String {
    match key {
        ObjectKey::Ident(name) => name.as_str().to_owned(),
        ObjectKey::Expression(key) => key.as_str().map_or_else(|| written(key, text), str::to_owned),
    }
}

fn written(expression: &Expression, text: &str) -> String {
    text[expression.span().unwrap()].replace("\r\n", "\n")
}

fn their_literal(expression: &Expression) -> Option<String> {
    match expression {
        Expression::Number(number) => Some(number.value().to_string()),
        Expression::String(text) => Some(text.value().clone()),
        Expression::HeredocTemplate(heredoc) => Some(heredoc.template.as_single_element()?.as_literal()?.to_string()),
        Expression::Parenthesis(parenthesis) => their_literal(parenthesis.inner()),
        _ => None,
    }
}

/// Literals, and expressions that start and end as literals do.
fn literal() -> impl Strategy<Value = String> {
    let quoted = r#"(a|é| |\$|%|\$\$\{|%%\{|\$\{a\}|\\n|\\t|\\"|\\\\|\\u00e9|\\U0001F600|\\ud800|" == "){0,6}"#;
    let lines = r"( {0,3}(a|\\n|\$|\$\$\{|\$\{a\}|\tb|END2){0,2}\n){1,4}";
    prop_oneof![
        r"-?[1-9][0-9]{0,3}(\.[0-9]{1,2})?(e[0-3])?( - 1)?",
        quoted.prop_map(|text| format!("\"{text}\"")),
        quoted.prop_map(|text| format!("( \"{text}\" )")),
        ("<<-?", lines).prop_map(|(opening, lines)| format!("{opening}END\n{lines}  END")),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_parsers_give_a_literal_the_same_value(text in literal()) {
        let file = format!("a = {text}\n");
        let source = SourceText::new("main.tf", file.as_bytes(), Syntax::Native).unwrap();
        let ours = source.parse().ok().and_then(|entries| entries[0].value.constant()).and_then(Constant::into_text);
        prop_assert_eq!(ours, text.parse().ok().and_then(|expression| their_literal(&expression)));
    }

    #[test]
    fn both_parsers_find_the_same_blocks_labels_and_attributes(text in generate::file()) {
        let theirs = hcl::edit::parser::parse_body(&text).map_err(|error| error.to_string());
        let source = SourceText::new("main.tf", text.as_bytes(), Syntax::Native).unwrap();
        let ours = source.parse().map_err(|error| error.to_string());
        prop_assert_eq!(ours.map(|entries| our_body(&entries)), theirs.map(|body| their_body(&body, &text)));
    }
}
