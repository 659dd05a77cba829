//! Parses an expression with `hcl-rs`, and removes from its templates the white space that HCL removes.
//!
//! `hcl-rs` only records strip markers, and unindents a `<<-` heredoc differently from HCL: it skips the bodies of
//! directives, counts blank lines, and may cut into a line that is not indented. So each heredoc is parsed as a plain one.

use hcl::edit::expr::{Expression, Object, ObjectKey};
use hcl::edit::template::{Directive, Element, HeredocTemplate, StringTemplate, Strip, Template};
use hcl::edit::visit::{Visit, visit_heredoc_template};
use hcl::edit::visit_mut::{VisitMut, visit_heredoc_template_mut, visit_object_mut, visit_string_template_mut};
use hcl::edit::{Decorated, Formatted, Ident, Number, Span};

/// A name or a number is read again in each round of a loop, without being charged for.
const MAX_TOKEN_LENGTH: usize = 1024;

pub(super) fn expression(text: &str) -> Option<Expression> {
    let mut expression: Expression = text.parse().ok()?;
    let mut survey = Survey { text, dashes: Vec::new(), is_unsupported: false };
    survey.visit_expr(&expression);
    if survey.is_unsupported {
        return None;
    }
    if survey.dashes.iter().any(Option::is_some) {
        let mut plain = text.to_owned();
        for dash in survey.dashes.iter().flatten().rev() {
            plain.remove(*dash);
        }
        expression = plain.parse().ok()?;
    }
    Trimmer { is_indented: survey.dashes.iter().map(Option::is_some) }.visit_expr_mut(&mut expression);
    Some(expression)
}

struct Survey<'a> {
    text: &'a str,
    /// For each heredoc in the order of the text, the offset of the `-` in its `<<-`.
    dashes: Vec<Option<usize>>,
    is_unsupported: bool,
}

impl Visit for Survey<'_> {
    fn visit_ident(&mut self, name: &Decorated<Ident>) {
        self.is_unsupported |= name.len() > MAX_TOKEN_LENGTH;
    }

    fn visit_number(&mut self, number: &Formatted<Number>) {
        self.is_unsupported |= number.as_repr().is_some_and(|text| text.len() > MAX_TOKEN_LENGTH);
    }

    fn visit_heredoc_template(&mut self, heredoc: &HeredocTemplate) {
        let body = heredoc.template.span().unwrap_or_default();
        let after_arrows = self.text[..body.start].rfind("<<").map(|start| start + 2);
        self.dashes.push(after_arrows.filter(|offset| self.text[*offset..].starts_with('-')));
        // `hcl-rs` reads past the end of a heredoc that has no lines.
        self.is_unsupported |=
            self.text[body].lines().next().is_some_and(|line| line.trim() == heredoc.delimiter.as_str());
        visit_heredoc_template(self, heredoc);
    }
}

struct Trimmer<I> {
    is_indented: I,
}

impl<I: Iterator<Item = bool>> VisitMut for Trimmer<I> {
    fn visit_string_template_mut(&mut self, template: &mut StringTemplate) {
        trim(template.iter_mut(), Form::Quoted);
        visit_string_template_mut(self, template);
    }

    fn visit_heredoc_template_mut(&mut self, heredoc: &mut HeredocTemplate) {
        let form = if self.is_indented.next() == Some(true) { Form::IndentedHeredoc } else { Form::Heredoc };
        trim(heredoc.template.iter_mut(), form);
        visit_heredoc_template_mut(self, heredoc);
    }

    // `hcl-rs` does not let a visitor change a key, so an object with a computed key is built again.
    fn visit_object_mut(&mut self, object: &mut Object) {
        let is_plain =
            |key: &ObjectKey| matches!(key, ObjectKey::Ident(_) | ObjectKey::Expression(Expression::String(_)));
        if object.iter().all(|(key, _)| is_plain(key)) {
            return visit_object_mut(self, object);
        }
        for (mut key, mut value) in std::mem::take(object) {
            if let ObjectKey::Expression(key) = &mut key {
                self.visit_expr_mut(key);
            }
            self.visit_expr_mut(value.expr_mut());
            // Keys that have become equal keep their order, so that the last one still wins.
            object.remove(&key);
            object.insert(key, value);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Quoted,
    Heredoc,
    IndentedHeredoc,
}

/// The units in which HCL reads a template.
enum Token {
    /// All the text between two sequences in quotes, but at most one line in a heredoc. `literal` is its element's index.
    Text { literal: usize, text: String },
    /// `${…}` or `%{…}`.
    Sequence(Strip),
}

fn trim<'a>(elements: impl Iterator<Item = &'a mut Element>, form: Form) {
    let mut scan = Scan { form, literals: Vec::new(), tokens: Vec::new() };
    elements.for_each(|element| scan.add(element));
    strip(&mut scan.tokens);
    if form == Form::IndentedHeredoc {
        unindent(&mut scan.tokens);
    }
    for token in scan.tokens {
        if let Token::Text { literal, text } = token {
            scan.literals[literal].push_str(&text);
        }
    }
}

struct Scan<'a> {
    form: Form,
    /// Their text has been moved into `tokens`.
    literals: Vec<&'a mut String>,
    tokens: Vec<Token>,
}

impl<'a> Scan<'a> {
    fn add(&mut self, element: &'a mut Element) {
        match element {
            Element::Literal(literal) => {
                let whole = std::mem::take(literal.value_mut());
                let pieces = whole.split_inclusive(|next| next == '\n' && self.form != Form::Quoted);
                self.tokens.extend(pieces.map(|text| Token::Text { literal: self.literals.len(), text: text.into() }));
                self.literals.push(literal.value_mut());
            }
            Element::Interpolation(part) => self.tokens.push(Token::Sequence(part.strip)),
            Element::Directive(directive) => match &mut **directive {
                Directive::If(choice) => {
                    self.add_body(choice.if_expr.strip, &mut choice.if_expr.template);
                    if let Some(other) = &mut choice.else_expr {
                        self.add_body(other.strip, &mut other.template);
                    }
                    self.tokens.push(Token::Sequence(choice.endif_expr.strip));
                }
                Directive::For(each) => {
                    self.add_body(each.for_expr.strip, &mut each.for_expr.template);
                    self.tokens.push(Token::Sequence(each.endfor_expr.strip));
                }
            },
        }
    }

    fn add_body(&mut self, opening: Strip, body: &'a mut Template) {
        self.tokens.push(Token::Sequence(opening));
        body.iter_mut().for_each(|element| self.add(element));
    }
}

fn strip(tokens: &mut [Token]) {
    for position in 1..tokens.len() {
        match &mut tokens[position - 1..=position] {
            [Token::Sequence(marker), Token::Text { text, .. }] if marker.strip_end() => {
                *text = text.trim_start().to_owned();
            }
            [Token::Text { text, .. }, Token::Sequence(marker)] if marker.strip_start() => {
                text.truncate(text.trim_end().len());
            }
            _ => {}
        }
    }
}

/// Removes the indentation that all lines share. A blank line neither counts nor changes.
fn unindent(tokens: &mut [Token]) {
    let mut lines = Vec::new();
    let mut starts_line = true;
    for token in tokens {
        match token {
            Token::Sequence(_) if starts_line => return,
            Token::Sequence(_) => {}
            Token::Text { text, .. } => {
                let ends_line = text.ends_with('\n');
                if starts_line && !(ends_line && text.trim().is_empty()) {
                    lines.push(text);
                }
                starts_line = ends_line;
            }
        }
    }
    let shared = lines.iter().map(|line| line.chars().take_while(|it| it.is_whitespace()).count()).min().unwrap_or(0);
    for line in lines {
        *line = line.chars().skip(shared).collect();
    }
}
