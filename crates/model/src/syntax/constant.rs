//! The values of simple expressions: literals, templates, operators, and references that the caller resolves.
//!
//! Functions and loops are left unevaluated, so no input can make evaluation slow.

use hcl::edit::expr::{BinaryOp, BinaryOperator, Expression, TraversalOperator};
use hcl::edit::parser::{parse_expr, parse_template};
use hcl::edit::template::{Directive, Element};

const MAX_LENGTH_WITH_BRACES: usize = 16 << 10;

/// Gives the value of a reference such as `["local", "name"]`.
pub type Resolver<'a> = dyn FnMut(&[&str]) -> Option<Constant> + 'a;

#[derive(Clone, PartialEq)]
pub enum Constant {
    Null,
    Bool(bool),
    Number(String),
    String(String),
}

impl Constant {
    pub(super) fn of_expression(text: &str, resolve: &mut Resolver<'_>) -> Option<Self> {
        evaluate(&parse_expr(cheap_to_parse(text)?).ok()?, resolve)
    }

    pub(super) fn of_template(text: &str, resolve: &mut Resolver<'_>) -> Option<Self> {
        interpolate(parse_template(cheap_to_parse(text)?).ok()?.iter(), resolve)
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

/// `hcl-rs` takes quadratic time over an object's keys, so long text that may contain an object is not evaluated.
fn cheap_to_parse(text: &str) -> Option<&str> {
    (text.len() <= MAX_LENGTH_WITH_BRACES || !text.contains('{')).then_some(text)
}

fn evaluate(expression: &Expression, resolve: &mut Resolver<'_>) -> Option<Constant> {
    match expression {
        Expression::Null(_) => Some(Constant::Null),
        Expression::Bool(value) => Some(Constant::Bool(*value.value())),
        Expression::Number(number) => Some(Constant::Number(number.value().to_string())),
        Expression::String(text) => Some(Constant::String(text.value().clone())),
        Expression::StringTemplate(template) => interpolate(template.iter(), resolve),
        Expression::HeredocTemplate(heredoc) => interpolate(heredoc.template.iter(), resolve),
        Expression::Parenthesis(parenthesis) => evaluate(parenthesis.inner(), resolve),
        Expression::Conditional(conditional) => match evaluate(&conditional.cond_expr, resolve)? {
            Constant::Bool(true) => evaluate(&conditional.true_expr, resolve),
            Constant::Bool(false) => evaluate(&conditional.false_expr, resolve),
            _ => None,
        },
        Expression::BinaryOp(operation) => operate(operation, resolve),
        Expression::Variable(name) => resolve(&[name.as_str()]),
        Expression::Traversal(traversal) if traversal.expr.is_array() => {
            let [operator] = &traversal.operators[..] else { return None };
            let TraversalOperator::Index(index) = operator.value() else { return None };
            let index = evaluate(index, resolve)?.into_text()?.parse().ok()?;
            evaluate(traversal.expr.as_array()?.get(index)?, resolve)
        }
        Expression::Traversal(traversal) => {
            let mut path = vec![traversal.expr.as_variable()?.as_str()];
            for operator in &traversal.operators {
                let TraversalOperator::GetAttr(name) = operator.value() else { return None };
                path.push(name.as_str());
            }
            resolve(&path)
        }
        _ => None,
    }
}

/// Equality, and arithmetic on integers.
fn operate(operation: &BinaryOp, resolve: &mut Resolver<'_>) -> Option<Constant> {
    let (left, right) = (evaluate(&operation.lhs_expr, resolve)?, evaluate(&operation.rhs_expr, resolve)?);
    let arithmetic = match operation.operator.value() {
        BinaryOperator::Eq => return Some(Constant::Bool(left == right)),
        BinaryOperator::NotEq => return Some(Constant::Bool(left != right)),
        BinaryOperator::Plus => i64::checked_add,
        BinaryOperator::Minus => i64::checked_sub,
        BinaryOperator::Mul => i64::checked_mul,
        _ => return None,
    };
    let result = arithmetic(left.into_text()?.parse().ok()?, right.into_text()?.parse().ok()?)?;
    Some(Constant::Number(result.to_string()))
}

fn interpolate<'a>(elements: impl Iterator<Item = &'a Element>, resolve: &mut Resolver<'_>) -> Option<Constant> {
    let parts = elements.map(|element| match element {
        Element::Literal(text) => Some(Constant::String(text.value().clone())),
        Element::Interpolation(part) if !part.strip.strip_start() && !part.strip.strip_end() => {
            evaluate(&part.expr, resolve)
        }
        Element::Directive(directive) => {
            let Directive::If(choice) = &**directive else { return None };
            let (then, otherwise) = (&choice.if_expr, choice.else_expr.as_ref());
            let mut strips = [then.strip, choice.endif_expr.strip].into_iter().chain(otherwise.map(|it| it.strip));
            let branch = match evaluate(&then.cond_expr, resolve)? {
                _ if strips.any(|strip| strip.strip_start() || strip.strip_end()) => return None,
                Constant::Bool(true) => Some(&then.template),
                Constant::Bool(false) => otherwise.map(|it| &it.template),
                _ => return None,
            };
            let text = branch.map_or(Some(String::new()), |branch| interpolate(branch.iter(), resolve)?.into_text());
            text.map(Constant::String)
        }
        Element::Interpolation(_) => None,
    });
    let mut parts: Vec<_> = parts.collect::<Option<_>>()?;
    // A template that is one interpolation keeps that value's type, which is how JSON refers to a null.
    if parts.len() == 1 {
        return parts.pop();
    }
    parts.into_iter().map(Constant::into_text).collect::<Option<_>>().map(Constant::String)
}
