"""What every term of a posterior is made of: fields, parameters and their blocks."""
