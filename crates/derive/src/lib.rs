#![doc = include_str!("../README.md")]

mod attributes;

use attributes::{Owner, TypeAttributes};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Expr, Field, Fields, Ident, Path, Result, parse_quote};

/// Implements `Event`. The crate's documentation lists the attributes.
#[proc_macro_derive(Event, attributes(shredlog))]
pub fn derive_event(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(expand).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let TypeAttributes { name, version, krate } = TypeAttributes::of(&input)?;
    let ident = &input.ident;
    let arms = match &input.data {
        Data::Struct(data) => vec![arm(quote!(Self), ident, &data.fields, &krate)?],
        Data::Enum(data) => (data.variants.iter())
            .map(|syn::Variant { attrs, ident, fields, .. }| {
                attributes::refuse_on_variant(attrs)?;
                arm(quote!(Self::#ident), ident, fields, &krate)
            })
            .collect::<Result<_>>()?,
        Data::Union(_) => return Err(Error::new_spanned(ident, "an event is a struct or an enum")),
    };
    let serde = parse_quote!(Self: #krate::derived::Serialize + #krate::derived::DeserializeOwned);
    if !input.generics.params.is_empty() {
        input.generics.make_where_clause().predicates.push(serde);
    }
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #generics #krate::Event for #ident #arguments #bounds {
            const TYPE: &'static str = #name;
            const VERSION: u16 = #version;

            #[allow(unused_imports, unused_variables, non_shorthand_field_patterns)]
            fn claim(&self, __claims: &mut #krate::derived::Claims) {
                use #krate::derived::{HoldsEvents as _, HoldsNoEvent as _};
                match *self { #(#arms)* }
            }
        }
    })
}

/// A match arm that binds every field by its name, so that an owner's expression can use them.
fn arm(pattern: TokenStream, parent: &Ident, fields: &Fields, krate: &Path) -> Result<TokenStream> {
    let binding = |(index, field): (usize, &Field)| {
        field.ident.clone().unwrap_or_else(|| format_ident!("_{index}"))
    };
    let bindings: Vec<Ident> = fields.iter().enumerate().map(binding).collect();
    let claims = fields.iter().zip(&bindings).map(|(field, it)| claim(parent, field, it, krate));
    let (members, claims) = (fields.members(), claims.collect::<Result<Vec<_>>>()?);
    Ok(quote!(#pattern { #(#members: ref #bindings),* } => { #(#claims)* }))
}

fn claim(parent: &Ident, field: &Field, binding: &Ident, krate: &Path) -> Result<TokenStream> {
    let descend = quote!((&#krate::derived::Probe(#binding)).descend(__claims););
    let Some(Owner { kind, name }) = Owner::of(field)? else { return Ok(descend) };
    let names = [format!("{parent}.{}", binding.unraw()), name.to_token_stream().to_string()];
    let (value, name) = match &name {
        Expr::Closure(closure) => (closure.inputs.to_token_stream(), &*closure.body),
        name => (quote!(_), name),
    };
    Ok(quote_spanned! {field.ty.span()=>
        __claims.add(#binding, (#(#names),*), #kind, |#value| #krate::derived::name_of(&#name));
        #descend
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mistake_is_told_what_to_write() {
        let mistakes: [(DeriveInput, &str); 8] = [
            (parse_quote! { struct E { who: Personal<String> } }, "#[shredlog(subject = FIELD)]"),
            (parse_quote! { enum E { A(Vec<Personal<u8>>) } }, "#[shredlog(subject = FIELD)]"),
            (parse_quote! { struct E { #[shredlog(subject = "id")] a: P } }, "subject = id"),
            (parse_quote! { struct E { #[shredlog(scope = id)] a: P } }, r#"kind = "case""#),
            (parse_quote! { struct E { #[shredlog(owner = id)] a: P } }, "subject = FIELD"),
            (parse_quote! { struct E { #[shredlog(subject = a, subject = b)] a: P } }, "one owner"),
            (parse_quote! { enum E { #[shredlog(subject = id)] A } }, "on one of its fields"),
            (parse_quote! { #[shredlog(name = "")] struct E; }, "1 to 255 bytes"),
        ];
        for (input, advice) in mistakes {
            let error = expand(input).unwrap_err().to_string();
            assert!(error.contains(advice), "{error}");
        }
    }
}
