"""What can be said of a failure from the two trees and the two trials alone."""
