//! Macros that give each field and variant its number. A number that has been released is never used for anything else.

/// Lays out a struct: `stored_struct!(Point { 1 x, 2 y })`. Fields after a `;` are not stored, and start as their
/// default. After `or default`, a field of this type may be absent, and is left out while it equals its default.
#[macro_export]
macro_rules! stored_struct {
    ($name:ty { $($number:literal $field:ident),* $(,)? $(; $($unstored:ident),+)? } $(or $default:ident)?) => {
        impl $crate::saved::Stored for $name {
            fn write(&self, writer: &mut $crate::saved::Writer<'_, '_>) {
                // Naming them all makes a field that nobody has laid out an error.
                let Self { $($field,)* $($($unstored: _,)+)? } = self;
                writer.begin_fields();
                $(writer.field($number, $field);)*
                writer.end_fields();
            }

            fn read(reader: &mut $crate::saved::Reader<'_, '_>) -> $crate::saved::Decoded<Self> {
                $crate::read_fields!(reader, true, $($number $field),*);
                Ok(Self { $($field,)* $($($unstored: Default::default(),)+)? })
            }

            $(
                fn empty() -> Option<Self> {
                    Some(Self::$default())
                }

                fn is_left_out(&self) -> bool {
                    *self == Self::$default()
                }
            )?
        }
    };
}

/// Lays out an enum: `stored_enum!(Shape { 0 Empty, 1 Circle(1 radius), 2 Box { 1 width, 2 height } })`. After
/// `else`, a variant stands in for those that a later release adds.
#[macro_export]
macro_rules! stored_enum {
    ($name:ty {
        $($number:literal $variant:ident
            $(($($item_number:literal $item:ident),+))?
            $({ $($field_number:literal $field:ident),+ })?
        ),+ $(,)?
    } $(else $unknown:ident)?) => {
        impl $crate::saved::Stored for $name {
            fn write(&self, writer: &mut $crate::saved::Writer<'_, '_>) {
                match self {$(
                    Self::$variant $(($($item),+))? $({ $($field),+ })? => $crate::write_variant!(
                        writer, $number $($(, $item_number $item)+)? $($(, $field_number $field)+)?
                    ),
                )+}
            }

            fn read(reader: &mut $crate::saved::Reader<'_, '_>) -> $crate::saved::Decoded<Self> {
                let (number, has_fields) = reader.variant()?;
                match number {
                    $($number => {
                        $crate::read_fields!(
                            reader, has_fields, $($($item_number $item),+)? $($($field_number $field),+)?
                        );
                        Ok(Self::$variant $(($($item),+))? $({ $($field),+ })?)
                    })+
                    _ => {
                        $crate::read_fields!(reader, has_fields,);
                        let stand_in = [$(Self::$unknown)?].into_iter().next();
                        stand_in.ok_or($crate::saved::FormatError::UnknownVariant { subject: stringify!($name), number })
                    }
                }
            }
        }
    };
}

/// Stores a wrapper as what it wraps.
#[macro_export]
macro_rules! stored_wrapper {
    ($name:ty) => {
        impl $crate::saved::Stored for $name {
            fn write(&self, writer: &mut $crate::saved::Writer<'_, '_>) {
                $crate::saved::Stored::write(&self.0, writer);
            }

            fn read(reader: &mut $crate::saved::Reader<'_, '_>) -> $crate::saved::Decoded<Self> {
                $crate::saved::Stored::read(reader).map(Self)
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! write_variant {
    ($writer:ident, $variant:literal) => {
        <u32 as $crate::saved::Stored>::write(&$variant, $writer)
    };
    ($writer:ident, $variant:literal $(, $number:literal $field:ident)+) => {{
        $writer.begin_variant($variant);
        $($writer.field($number, $field);)+
        $writer.end_fields();
    }};
}

/// Binds a variable for each field.
#[doc(hidden)]
#[macro_export]
macro_rules! read_fields {
    ($reader:ident, $has_fields:expr,) => {
        if $has_fields {
            $reader.fields(|_, _| Ok(false))?;
        }
    };
    ($reader:ident, $has_fields:expr, $($number:literal $field:ident),+) => {
        $(let mut $field = None;)+
        if $has_fields {
            $reader.fields(|reader, number| {
                match number {
                    $($number => $field = Some($crate::saved::Stored::read(reader)?),)+
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
        }
        $(let $field = $crate::saved::Reader::found($field, stringify!($field))?;)+
    };
}
