//! Parses an expression with `hcl-rs`, avoiding its fault in `<<-` heredocs.
//!
//! If such a heredoc has an interpolation and a line that is not indented, `hcl-rs` cuts the first characters off that
//! line. Nothing should be removed from any of its lines, so it is parsed as a plain heredoc instead.

use hcl::edit::Span;
use hcl::edit::expr::Expression;
use hcl::edit::template::HeredocTemplate;
use hcl::edit::visit::{Visit, visit_heredoc_template};

pub(super) fn parse_expression(text: &str) -> Option<Expression> {
    let expression = text.parse().ok()?;
    let mut unindented = Unindented { text, starts: Vec::new() };
    unindented.visit_expr(&expression);
    if unindented.starts.is_empty() {
        return Some(expression);
    }
    let mut plain = text.to_owned();
    unindented.starts.into_iter().rev().for_each(|start| plain.replace_range(start..start + 3, "<<"));
    plain.parse().ok()
}

struct Unindented<'a> {
    text: &'a str,
    /// The offset of each one's `<<-`, in ascending order.
    starts: Vec<usize>,
}

impl Visit for Unindented<'_> {
    fn visit_heredoc_template(&mut self, heredoc: &HeredocTemplate) {
        if let (Some(_), Some(body)) = (heredoc.indent(), heredoc.template.span())
            && self.text[body.clone()].lines().any(|line| line.starts_with(|first: char| !first.is_whitespace()))
        {
            self.starts.extend(self.text[..body.start].rfind("<<-"));
        }
        visit_heredoc_template(self, heredoc);
    }
}
