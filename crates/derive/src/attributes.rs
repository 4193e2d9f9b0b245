//! Reading `#[shredlog(...)]`.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{
    Attribute, DeriveInput, Error, Expr, ExprLit, Field, Lit, LitInt, LitStr, Path, Result,
    parse_quote,
};

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("shredlog"))
}

pub(crate) struct TypeAttributes {
    pub(crate) name: String,
    pub(crate) version: u16,
    pub(crate) krate: Path,
}

impl TypeAttributes {
    pub(crate) fn of(input: &DeriveInput) -> Result<Self> {
        let name = input.ident.unraw().to_string();
        let mut found = Self { name, version: 1, krate: parse_quote!(::shredlog) };
        for attribute in ours(&input.attrs) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("name") {
                    found.name = meta.value()?.parse::<LitStr>()?.value();
                } else if meta.path.is_ident("version") {
                    found.version = meta.value()?.parse::<LitInt>()?.base10_parse()?;
                } else if meta.path.is_ident("crate") {
                    found.krate = meta.value()?.parse()?;
                } else {
                    return Err(meta.error(r#"write `name = "..."` or `version = 2` here"#));
                }
                match found.name.len() {
                    1..=255 => Ok(()),
                    _ => Err(meta.error("an event's name has 1 to 255 bytes")),
                }
            })?;
        }
        Ok(found)
    }
}

pub(crate) fn refuse_on_variant(attributes: &[Attribute]) -> Result<()> {
    let advice = "a variant takes no #[shredlog]: put it on the enum, or on one of its fields";
    ours(attributes).next().map_or(Ok(()), |attribute| Err(Error::new_spanned(attribute, advice)))
}

/// Whose a field's `Personal` values are.
pub(crate) struct Owner {
    pub(crate) kind: String,
    pub(crate) name: Expr,
}

impl Owner {
    pub(crate) fn of(field: &Field) -> Result<Option<Self>> {
        const FORMS: &str = r#"write `subject = FIELD`, or `scope = FIELD, kind = "case"`"#;
        let (mut kinds, mut names) = (Vec::new(), Vec::new());
        for attribute in ours(&field.attrs) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("kind") {
                    kinds.push(meta.value()?.parse::<LitStr>()?.value());
                } else if meta.path.is_ident("subject") || meta.path.is_ident("scope") {
                    kinds.extend(meta.path.is_ident("subject").then(|| "subject".to_owned()));
                    names.push(meta.value()?.parse::<Expr>()?);
                } else {
                    return Err(meta.error(FORMS));
                }
                Ok(())
            })?;
        }
        let advice = match (&kinds[..], &names[..]) {
            ([], []) if !mentions_personal(field.ty.to_token_stream()) => return Ok(None),
            ([], []) => "say whose this is: add #[shredlog(subject = FIELD)], where FIELD holds \
                         that person's id"
                .to_owned(),
            // Everyone would share one scope, and no person's erasure would reach the field.
            (_, [Expr::Lit(ExprLit { lit: Lit::Str(text), .. })]) => {
                format!("name the field without quotes, as in `subject = {}`", text.value())
            }
            ([kind], [name]) => return Ok(Some(Self { kind: kind.clone(), name: name.clone() })),
            _ => format!("a field has one owner: {FORMS}"),
        };
        Err(Error::new_spanned(field, advice))
    }
}

fn mentions_personal(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == "Personal",
        TokenTree::Group(group) => mentions_personal(group.stream()),
        _ => false,
    })
}
